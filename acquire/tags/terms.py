"""From what the camera saw to terms: the ratio, the latency and the backlash of one tag on one motor."""

import collections
import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass

from acquire.tags.backlash import FEWEST_LEVELS
from acquire.tags.pairing import Pairing
from acquire.tags.witness import Sighting
from acquire.twin.measurement import Measurement
from acquire.uncertainty.estimate import Estimate, TermSpec, pooled, too_loose
from acquire.vision.detect import TagId

ARCMIN_PER_RAD = 180 * 60 / math.pi
RATIO_TOLERANCE = 0.02
_LOOSEST_LATENCY_S = 0.02

_RATIO = "the tag's turn about its own axis over the encoder's, by IPPE_SQUARE; block bootstrap"
_LATENCY = "cross-correlation of tag and encoder, with the play allowed for; block bootstrap"
_UP_LESS_DOWN = "tag against encoder at each hold of a staircase, up less down; t-interval over the levels"
_REVERSAL = "tag against encoder at each hold of a staircase, across the reversal of the load's weight; t-interval"


@dataclass(frozen=True)
class Mount:
    """A tag, and the runs of one motor that it followed."""

    tag: TagId
    seen: list[tuple[Sighting, Pairing]]

    @property
    def best(self) -> tuple[Sighting, Pairing]:
        """The one to draw: a staircase, else the longest sweep."""
        return max(self.seen, key=lambda pair: (pair[1].backlash is not None, pair[1].sweep_rad))


def mounts(sightings: Sequence[Sighting]) -> list[Mount]:
    """Of one motor. First comes the tag that followed the most runs, and then the most closely."""
    by_tag = collections.defaultdict(list)
    for sighting in sightings:
        for pairing in sighting.followers:
            by_tag[pairing.tag].append((sighting, pairing))
    found = [Mount(tag, seen) for tag, seen in by_tag.items()]
    return sorted(
        found,
        key=lambda mount: (-len(mount.seen), min((one.residual_rad or 0.0) / one.sweep_rad for _, one in mount.seen)),
    )


def _questions(can_id: int) -> dict[str, TermSpec]:
    stairs = f"acquire staircase --can-id {can_id} --camera"
    return {
        "camera_ratio": TermSpec("1", _RATIO, stairs),
        "camera_latency": TermSpec("s", _LATENCY, f"acquire tape --can-id {can_id} --camera"),
        "backlash": TermSpec("rad", _UP_LESS_DOWN, stairs),
    }


def motor_terms(sightings: Sequence[Sighting], can_id: int) -> dict[str, Measurement]:
    if found := mounts(sightings):
        return mount_terms(found[0], sightings)
    if not sightings:
        return {name: ask.not_run("No usable run was filmed") for name, ask in _questions(can_id).items()}
    return {name: _objected(ask, sightings[-1]) for name, ask in _questions(can_id).items()}


def _objected(spec: TermSpec, sighting: Sighting) -> Measurement:
    """An objection brings its own remedy."""
    return dataclasses.replace(spec, remedy="").refused(sighting.objection or "It filmed another tag")


def mount_terms(mount: Mount, sightings: Sequence[Sighting]) -> dict[str, Measurement]:
    record = mount.seen[-1][0].run.record
    ask, fits = _questions(record["can_id"]), [pairing.following for _, pairing in mount.seen if pairing.following]
    ratio = pooled([dataclasses.replace(fit.ratio, value=abs(fit.ratio.value)) for fit in fits])
    latency = pooled([fit.latency_s for fit in fits])
    loose = (
        f"Its interval is over ±{_LOOSEST_LATENCY_S * 1e3:.0f} ms" if latency.half_width > _LOOSEST_LATENCY_S else None
    )
    frame = record["station"]["frame"]["output_per_board"]
    return {
        "camera_ratio": ask["camera_ratio"].answer(
            ratio,
            too_loose(ratio),
            tag=str(mount.tag),
            verdict=_verdict(ratio),
            output_per_board=frame,
            implied_output_per_board=frame * ratio.value,
            residual_rad=math.sqrt(sum((pairing.residual_rad or 0.0) ** 2 for _, pairing in mount.seen) / len(fits)),
        ),
        "camera_latency": ask["camera_latency"].answer(latency, loose),
        "backlash": _backlash(ask["backlash"], mount, sightings),
    }


def _verdict(ratio: Estimate) -> str:
    off = abs(ratio.value - 1)
    if off + ratio.half_width <= RATIO_TOLERANCE:
        return "confirmed"
    return "contradicted" if off - ratio.half_width > RATIO_TOLERANCE else "undecided"


def _backlash(spec: TermSpec, mount: Mount, sightings: Sequence[Sighting]) -> Measurement:
    stairs = [sighting for sighting in sightings if sighting.run.record["kind"] == "staircase"]
    found = [pairing.backlash for _, pairing in mount.seen if pairing.backlash]
    if not stairs:
        return spec.not_run("No staircase was filmed")
    if not found and stairs[-1].objection:
        return _objected(spec, stairs[-1])
    if not found:
        return spec.refused(f"Too few frames: the tag was seen on every pass at under {FEWEST_LEVELS} levels")
    found = [play for play in found if not play.lower_bound_because] or found
    estimate, because = pooled([play.estimate for play in found]), found[-1].lower_bound_because
    remedy = f"put a light brake on the output, and run: {spec.remedy}" if because else f"{spec.remedy} --levels 40"
    spec = TermSpec(spec.unit, _REVERSAL if found[-1].across_reversal else _UP_LESS_DOWN, remedy)
    objection = too_loose(estimate)
    if because:
        objection = objection and f"{objection}, and it is only a lower bound: {because}"
    ends = {"value": 0, "low": -1, "high": 1}
    arcmin = {name: (estimate.value + side * estimate.half_width) * ARCMIN_PER_RAD for name, side in ends.items()}
    term = spec.answer(estimate, objection, arcmin=arcmin, lower_bound=bool(because))
    return term.because(f"It is only a lower bound: {because}", remedy) if because and not term.reason else term


def frame_words(ratio: Measurement) -> str | None:
    """Whether the camera bears out the station, for people."""
    if not ratio.measured:
        return None
    facts = ratio.details
    said = f"output_per_board = {facts['output_per_board']:g}"
    if facts["verdict"] == "contradicted":
        return (
            f"Tag {facts['tag']} CONTRADICTS {said}: it implies {facts['implied_output_per_board']:.3g}. "
            "Until [frame] is corrected, every angle, torque and limit of this station is off."
        )
    if facts["verdict"] == "confirmed":
        return f"Tag {facts['tag']} bears out {said}, within {RATIO_TOLERANCE:.0%}."
    return f"Tag {facts['tag']} cannot tell whether {said} is within {RATIO_TOLERANCE:.0%}. Film a longer sweep."
