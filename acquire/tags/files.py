"""From a ledger to the files of `acquire tags`."""

import functools
import io
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from matplotlib.figure import Figure
from pydantic import TypeAdapter

from acquire.data.dataset import stem_of
from acquire.data.split import hashes_of
from acquire.errors import BadInput
from acquire.evidence.record import Record
from acquire.review.ledger import Ledger
from acquire.review.plot import drawing
from acquire.review.results import Results
from acquire.tags.pictures import draw_mapping, draw_tag
from acquire.tags.terms import Mount, mount_terms, mounts
from acquire.tags.witness import Sighting, tags_in, witness
from acquire.twin.measurement import Measurement

INDEX = "tags.json"
_MAPPING = "mapping.png"
_MOST_ROWS_DRAWN = 200
_TERMS = TypeAdapter(dict[str, Measurement])


@dataclass(frozen=True)
class TagResult:
    """One tag on one motor."""

    mount: Mount
    terms: dict[str, Measurement]
    picture: str

    @property
    def record(self) -> Record:
        return self.mount.seen[-1][0].run.record

    def as_json(self) -> dict[str, Any]:
        return _identity(self.record) | {
            "tag": str(self.mount.tag),
            "terms": _TERMS.dump_python(self.terms),
            "runs": [sighting.run.label for sighting, _ in self.mount.seen],
            "picture": self.picture,
        }


@dataclass(frozen=True)
class TagReport:
    sightings: list[Sighting]
    results: list[TagResult]
    unmatched: list[str]  # Recordings.

    def as_json(self) -> dict[str, Any]:
        return {
            "motors": [result.as_json() for result in self.results],
            "mapping": [_row(sighting) for sighting in self.sightings],
            "unmatched_recordings": self.unmatched,
        }


def write_tags(ledger: Ledger, results: Results, on_progress: Callable[[str], None]) -> TagReport:
    recordings = [entry for entry in ledger.entries if entry.has_data and not entry.is_run and not entry.copy_of]
    stations = ledger.by_station()
    pictures = (path for key in stations for path in results.folder.glob(f"{stem_of(key, stations)}_tag_*.png"))
    results.check([_MAPPING, *(path.name for path in pictures)])
    if not (sightings := witness(ledger.entries, on_progress)):
        lack = "No recording overlaps a run in time" if recordings else "There is no recording here that can be read"
        raise BadInput(f"{lack}. Give the folders of both, or film a run: acquire staircase --can-id N --camera")
    shown = {sighting.recording.label for sighting in sightings}
    report = TagReport(sightings, [], [entry.label for entry in recordings if entry.label not in shown])
    for key in stations:
        current = [sighting for sighting in sightings if sighting.run.station_key == key and not sighting.run.changed]
        for mount in mounts(current):
            picture = f"{stem_of(key, stations)}_tag_{mount.tag}.png"
            report.results.append(TagResult(mount, mount_terms(mount, current), picture))
            results.write(picture, _png(functools.partial(draw_tag, *mount.best)))
    if tags_in(newest := sightings[-_MOST_ROWS_DRAWN:]):
        results.write(_MAPPING, _png(functools.partial(draw_mapping, newest)))
    index = report.as_json()
    results.copies_former |= not _runs_in(results.former) <= _runs_in(index)
    results.finish(index)
    return report


def _runs_in(index: dict[str, Any]) -> set[str]:
    return {row["run"]["json_sha256"] for row in index.get("mapping", ())}


def _png(draw: Callable[[Figure], None]) -> bytes:
    with drawing(file := io.BytesIO(), "png") as figure:
        figure.set_size_inches(12, 6)
        draw(figure)
    return file.getvalue()


def _identity(record: Record) -> dict[str, Any]:
    assumed = record["station"]["frame"]["assumed"]
    return {"can_id": record["can_id"], "simulated": record["simulated"], "assumed_frame": assumed}


def _row(sighting: Sighting) -> dict[str, Any]:
    terms = {mount.tag: _TERMS.dump_python(mount_terms(mount, [sighting])) for mount in mounts([sighting])}
    return _identity(sighting.run.record) | {
        "run": hashes_of(sighting.run),
        "recording": hashes_of(sighting.recording),
        "superseded": bool(sighting.run.changed),
        "frames": sighting.frames,
        "reason": sighting.objection,
        "tags": [
            pairing.as_json() | {"reason": pairing.objection, "terms": terms.get(pairing.tag)}
            for pairing in sighting.pairings
        ],
    }
