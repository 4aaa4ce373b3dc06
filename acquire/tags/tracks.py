"""Every tag's corners through a recording. Pictures are read one at a time, so its length does not matter."""

import collections
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from acquire.evidence.frames import read_frames
from acquire.evidence.recording import doubtful_stamps
from acquire.plan.tape import Floats
from acquire.review.ledger import Entry
from acquire.vision.detect import FAMILIES, TagFinder, TagId
from acquire.workers import in_parallel

_CHUNK_FRAMES = 100
_SURVEY_EVERY, _FEWEST_SURVEYED = 60, 16
_FEWEST_SIGHTINGS = 5  # Any dark square is taken for a tag now and then.

_Sightings = dict[TagId, tuple[NDArray[np.intp], NDArray[np.float32]]]


@dataclass(frozen=True, eq=False)
class Track:
    tag: TagId
    wall: Floats
    corners: NDArray[np.float32]

    def during(self, first_wall: float, last_wall: float) -> "Track":
        kept = (self.wall >= first_wall) & (self.wall <= last_wall)
        return Track(self.tag, self.wall[kept], self.corners[kept])

    @property
    def has_a_double(self) -> bool:
        """Whether two tags in the picture have this id."""
        return bool(np.count_nonzero(np.diff(self.wall) == 0) >= _FEWEST_SIGHTINGS)


@dataclass(frozen=True, eq=False)
class Tracks:
    wall: Floats  # Of the frames that were looked at.
    tracks: list[Track]


def track_tags(
    recording: Entry, spans: Iterable[tuple[float, float]], on_progress: Callable[[int, int], None]
) -> Tracks:
    """Within these spans of wall time, in the frames whose time can be trusted."""
    path = recording.files.npz
    with np.load(path) as npz:
        wall, domains = npz["wall"], npz["timestamp_domain"]
        trusted = ~doubtful_stamps(wall, npz["arrival_wall"])
    trusted &= np.any([(wall >= first) & (wall <= last) for first, last in spans], axis=0)
    # Each clock has a latency of its own, so only the usual one will do.
    usual = [name for name, _ in collections.Counter(domains[trusted].tolist()).most_common(1)]
    frames = np.flatnonzero(trusted & np.isin(domains, usual))
    frames = frames[np.argsort(wall[frames], kind="stable")]
    # Each family costs as much as the first, so a few frames tell which are in use.
    surveyed = frames[:: max(1, min(_SURVEY_EVERY, len(frames) // _FEWEST_SURVEYED))]
    survey = _sightings(path, surveyed, TagFinder(list(FAMILIES)))
    families = sorted(
        {tag.family for tag, (seen, _) in survey.items() if len(seen) > 1} or {tag.family for tag in survey}
    )
    finder = TagFinder(families or list(FAMILIES)[:1])
    chunks = [frames[start : start + _CHUNK_FRAMES] for start in range(0, len(frames), _CHUNK_FRAMES)]
    parts: dict[TagId, list[tuple[NDArray[np.intp], NDArray[np.float32]]]] = collections.defaultdict(list)
    for done, sightings in enumerate(in_parallel(lambda chunk: _sightings(path, chunk, finder), chunks)):
        on_progress(done * _CHUNK_FRAMES, len(frames))
        for tag, part in sightings.items():
            parts[tag].append(part)
    tracks = [
        Track(tag, wall[np.concatenate([seen for seen, _ in pieces])], np.concatenate([points for _, points in pieces]))
        for tag, pieces in sorted(parts.items())
    ]
    return Tracks(wall[frames], [track for track in tracks if len(track.wall) >= min(_FEWEST_SIGHTINGS, len(frames))])


def _sightings(path: Path, frames: NDArray[np.intp], finder: TagFinder) -> _Sightings:
    found = collections.defaultdict(list)
    for frame, picture in zip(frames, read_frames(path, frames), strict=True):
        for tag, corners in finder.find(picture):
            found[tag].append((frame, corners))
    return {
        tag: (np.array([frame[0] for frame in seen]), np.array([frame[1] for frame in seen]))
        for tag, seen in found.items()
    }
