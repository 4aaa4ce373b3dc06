"""Whether a motor is what its datasheet says."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from acquire.plan.station import Station
from acquire.tags.terms import RATIO_TOLERANCE
from acquire.twin.measurement import Measurement, contradicting_ratio

_KT_TOLERANCE = 0.15
_INERTIA_TOLERANCE = 0.3  # Makers leave out the gear and the magnet of the encoder.


class _Found(NamedTuple):
    value: float
    low: float
    high: float
    basis: str

    def times(self, factor: float, basis: str) -> "_Found":
        return _Found(self.value * factor, self.low * factor, self.high * factor, basis)


_EXACTLY_ONE = _Found(1.0, 1.0, 1.0, "")


@dataclass(frozen=True)
class Comparison:
    key: str
    unit: str
    datasheet: float
    value: float | None
    low: float | None
    high: float | None
    basis: str  # Where `value` is from, or why there is none.
    verdict: Literal["agrees", "disagrees", "undecided", "not_run"]


def compared_with_datasheet(
    station: Station | None, terms: Mapping[str, Measurement], board_kt_nm_a: float | None
) -> Iterator[Comparison]:
    if not (station and (sheet := station.datasheet)):
        return
    # Where the camera and a known mass have measured nothing, the station and the board are believed.
    turn, scale = _found(terms["camera_ratio"]), _found(terms["torque_scale"])
    ratio = _EXACTLY_ONE.times(1 / station.output_per_rotor, "the station's [frame]")
    if turn:
        ratio = _Found(1 / turn.value, 1 / turn.high, 1 / turn.low, "").times(ratio.value, "measured by the camera")

    def in_true_torque(value: float, basis: str) -> _Found:
        return scale.times(value, f"{basis}, times torque_scale") if scale else _EXACTLY_ONE.times(value, basis)

    frame_is_wrong = bool(contradicting_ratio(terms))  # Then so is all that rests on it.
    if sheet.ratio:
        found = _compared("ratio", "1", sheet.ratio, ratio, -RATIO_TOLERANCE, RATIO_TOLERANCE)
        yield found if turn else _as_declared(found)
    if sheet.peak_torque_nm:
        cap = in_true_torque(station.limits.cap_nm, "the station's cap_nm")
        found = _compared("peak_torque_nm", "N·m", sheet.peak_torque_nm, cap, -math.inf, 0.0)
        yield found if scale else _as_declared(found)
    if sheet.torque_constant_nm_a:
        is_known = board_kt_nm_a and not frame_is_wrong
        kt = in_true_torque((board_kt_nm_a or 0.0) / station.output_per_rotor, "the board's Kt") if is_known else None
        yield _compared("torque_constant_nm_a", "N·m/A", sheet.torque_constant_nm_a, kt, -_KT_TOLERANCE, _KT_TOLERANCE)
    if sheet.rotor_inertia_kg_m2:
        own = None if frame_is_wrong else _found(terms["actuator_inertia"])
        rotor = own.times(station.output_per_rotor**2, "actuator_inertia over the ratio squared") if own else None
        band = -_INERTIA_TOLERANCE, _INERTIA_TOLERANCE
        yield _compared("rotor_inertia_kg_m2", "kg·m²", sheet.rotor_inertia_kg_m2, rotor, *band)
    if sheet.backlash_rad is not None:
        play = _found(terms["backlash"])
        if play and terms["backlash"].details.get("lower_bound"):
            play = play._replace(high=math.inf, basis="measured, as a lower bound")
        yield _compared("backlash_rad", "rad", sheet.backlash_rad, play, -1.0, 0.0)


def _as_declared(found: Comparison) -> Comparison:
    """A station that was written from the datasheet can contradict it, but cannot confirm it."""
    return found if found.verdict == "disagrees" else replace(found, verdict="not_run")


def _found(term: Measurement) -> _Found | None:
    if term.measured is None or term.low is None or term.high is None:
        return None
    return _Found(term.measured, term.low, term.high, "measured")


def _compared(key: str, unit: str, said: float, found: _Found | None, under: float, over: float) -> Comparison:
    """It agrees if its whole interval is within these shares of the datasheet's figure."""
    if not found:
        return Comparison(key, unit, said, None, None, None, "not measured", "not_run")
    least, most = said * (1 + under), said * (1 + over)
    if least <= found.low and found.high <= most:
        return Comparison(key, unit, said, *found, "agrees")
    return Comparison(key, unit, said, *found, "disagrees" if found.high < least or found.low > most else "undecided")
