"""Every recording against every run that it overlaps."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from acquire.evidence.record import wall_span
from acquire.review.ledger import Entry
from acquire.tags.encoder import EncoderPath
from acquire.tags.pairing import FEWEST_FRAMES, SHORTEST_SWEEP_RAD, SMALLEST_TAG_PX, Pairing, pair
from acquire.tags.tracks import Tracks, track_tags
from acquire.vision.detect import TagId


@dataclass(frozen=True, eq=False)
class Sighting:
    """One run in one recording."""

    run: Entry
    recording: Entry
    frames: int
    sweep_rad: float  # By the encoder.
    pairings: list[Pairing]

    def of(self, tag: TagId) -> Pairing | None:
        return next((pairing for pairing in self.pairings if pairing.tag == tag), None)

    @property
    def followers(self) -> list[Pairing]:
        return [pairing for pairing in self.pairings if pairing.following]

    @property
    def objection(self) -> str | None:
        """Why no tag could be measured against the run."""
        if self.followers:
            return None
        if self.frames < FEWEST_FRAMES:
            remedy = "The run was aborted: run it again" if self.run.record["abort"] else "Film all of it"
            return f"Too few frames: {self.frames} fall within the run, and it takes {FEWEST_FRAMES}. {remedy}"
        if objection := next((pairing.objection for pairing in self.pairings if pairing.objection), None):
            return objection
        if self.sweep_rad < SHORTEST_SWEEP_RAD:
            turned = f"{self.sweep_rad:.3f} rad, and it takes {SHORTEST_SWEEP_RAD}"
            return f"Too short a sweep: the encoder turned {turned}. Use a larger --amplitude-rad"
        unseen = f"hidden, blurred, or too small (under {SMALLEST_TAG_PX} px). See: acquire plot"
        if self.pairings:
            causes = f"Another motor may have this id, the output may slip, or its tag is {unseen}"
            return f"No tag moves with the run. {causes}"
        return f"No tag was found. It may be {unseen}"


def tags_in(sightings: Sequence[Sighting]) -> list[TagId]:
    return sorted({pairing.tag for sighting in sightings for pairing in sighting.pairings})


def witness(runs: Sequence[Entry], on_progress: Callable[[str], None]) -> list[Sighting]:
    """In the order of the runs. Each recording is read once."""
    runs = [run for run in runs if run.filmed_by]
    sightings = []
    for recording in {film.label: film for run in runs for film in run.filmed_by}.values():

        def note(label: str, done: int, frames: int) -> None:
            on_progress(f"Tracking tags, frame {done} of {frames}: {label}")

        filmed = [run for run in runs if any(film is recording for film in run.filmed_by)]
        tracks = track_tags(
            recording, [wall_span(run.record) for run in filmed], functools.partial(note, recording.label)
        )
        sightings += [_sighting(run, recording, tracks) for run in filmed]
    return sorted(sightings, key=lambda sighting: sighting.run.order)


def _sighting(entry: Entry, recording: Entry, tracks: Tracks) -> Sighting:
    run = entry.load()
    if np.isfinite(run.position_rad).sum() < 2:
        return Sighting(entry, recording, 0, 0.0, [])
    encoder = EncoderPath(run)
    t_s = tracks.wall - encoder.start_wall
    t_s = t_s[encoder.is_known(t_s)]
    pairings = [each for track in tracks.tracks if (each := pair(track, recording.record, run, encoder))]
    return Sighting(entry, recording, len(t_s), float(np.ptp(encoder.angle_rad(t_s))) if len(t_s) else 0.0, pairings)
