"""What one probe, out and back, shows of the load on a shaft. Friction turns with the way, and a load does not."""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from acquire.plan.stillness import still_band_rad
from acquire.plan.tape import Floats
from acquire.workflows.estimates import Trace

_PLACES = np.linspace(0.1, 0.94, 36)  # Shares of the travel. At its very ends the shaft stands.
_RIPPLE_DEGREE = 6  # A polynomial that can follow a period of cogging.
_LEAST_BANDS = 1.5  # Of stillness: the least travel that can be judged.
_LEAST_WAY_BACK = 0.25  # Of the travel.
# Of the friction, which varies, the most load that it is trusted with. One that topples grows as soon as it slips.
_HELD_SHARE, _HELD_SHARE_IF_IT_TOPPLES = 0.8, 0.6
_HARMLESS_SHARE = 0.5  # Of the friction: a load that stays put however the run ends.
_FRICTION_ROOM, _USABLE_SHARE = 1.2, 0.9  # For friction that wanders, and for overshoot.
_SLOPE_ROOM, _WANDER_SHARE = 1.3, 0.15  # A load may grow faster than it seemed to, since wander can hide some of that.
_NOISE_SHARE = 0.1  # Of the probe's greatest torque.
_INERTIA_DOUBT, _RIPPLE_DOUBT = 0.5, 0.8  # Of the torque that inertia took, and of the swing of a ripple.
_SIGMAS, _AVERAGED_S, _MOST_NOISE_SHARE = 4.0, 0.3, 0.02  # The last is of the cap.
_EXPLAINS_SHARE = 0.7  # Of the scatter, the most that may be left if a further term is to be believed.


@dataclass(frozen=True)
class FeltLoad:
    """Distances are from the origin, the way that the probe went. A load is positive if it pulls back toward it."""

    travel_rad: float
    friction_nm: float  # What would hold the shaft at rest.
    drag_nm: float  # What resisted its motion.
    load_nm: float  # At the end of the travel.
    load_nm_rad: float
    doubt_nm: float = 0.0  # What noise or cogging could explain.

    @property
    def harmless_nm(self) -> float:
        return max(_HARMLESS_SHARE * self.friction_nm, self.doubt_nm)

    def at(self, reach_rad: float) -> float:
        return self.load_nm + self.load_nm_rad * (reach_rad - self.travel_rad)

    def slips_at(self, reach_rad: float) -> bool:
        """Whether it would move a limp shaft."""
        load_nm = self.at(reach_rad)
        share = _HELD_SHARE_IF_IT_TOPPLES if max(load_nm, self.load_nm_rad) < 0.0 else _HELD_SHARE
        return abs(load_nm) > max(share * self.friction_nm, self.doubt_nm)

    def needs_nm(self, reach_rad: float) -> float:
        """What the motor must be able to give, to be sure of going there and back."""
        return (_FRICTION_ROOM * self.drag_nm + abs(self.at(reach_rad))) / _USABLE_SHARE

    def safe_reach_rad(self, most_nm: float) -> float:
        """How far the load stays harmless, or within what a motor with this much torque is sure to bring back."""
        allowed_nm = max(self.harmless_nm, _USABLE_SHARE * most_nm - _FRICTION_ROOM * self.drag_nm)
        most_nm_rad = _SLOPE_ROOM * abs(self.load_nm_rad) + _WANDER_SHARE * self.drag_nm / self.travel_rad
        spare_nm = allowed_nm - math.copysign(1.0, self.load_nm_rad) * self.load_nm
        return self.travel_rad + spare_nm / most_nm_rad if most_nm_rad else math.inf


def felt_load(trace: Trace, step_rad: float, *, shows_inertia: bool) -> FeltLoad | None:
    """From the torque with which the shaft passed each place, each way. None unless it slid far enough both ways.

    In a smooth slide, inertia acts just as a load that topples does. It is then taken for one, which errs on the safe
    side.
    """
    way = math.copysign(1.0, max(trace.tape.position_rad, key=abs))
    out_rad, torque_nm = way * trace.smooth(trace.position_rad), way * trace.smooth(trace.torque_nm)
    begins, turns = trace.tape.spans[1].start, int(out_rad.argmax())
    far_rad = float(out_rad[turns])
    near_rad = max(float(out_rad[begins]), float(out_rad[turns:].min()))
    if turns <= begins or far_rad - near_rad < max(_LEAST_BANDS * still_band_rad(step_rad), _LEAST_WAY_BACK * far_rad):
        return None
    places_rad = near_rad + _PLACES * (far_rad - near_rad)
    going = begins + np.searchsorted(np.maximum.accumulate(out_rad[begins:]), places_rad)
    coming = turns + np.searchsorted(np.maximum.accumulate(-out_rad[turns:]), -places_rad)
    ticks, speed_rad_s = np.r_[going, coming], np.gradient(out_rad) * trace.tape.rate_hz
    wanted_rad_s = way * trace.smooth(trace.tape.velocity_rad_s)
    acceleration, wanted = (
        np.gradient(rad_s)[ticks] * trace.tape.rate_hz * shows_inertia for rad_s in (speed_rad_s, wanted_rad_s)
    )
    inertia_kg_m2, viscous_nm_s_rad = _inertia_and_viscosity(torque_nm[ticks], speed_rad_s[ticks], acceleration, wanted)
    going_nm, coming_nm = np.split(torque_nm[ticks] - inertia_kg_m2 * acceleration, 2)
    loads_nm, drag_nm = (going_nm + coming_nm) / 2, max(0.0, float((going_nm - coming_nm).mean()) / 2)
    # Viscous friction holds nothing at rest, and friction that is greater at rest is not counted on.
    friction_nm = max(0.0, drag_nm - float(viscous_nm_s_rad * np.abs(speed_rad_s[ticks]).mean()))
    ripple_nm = min(float((nm - np.minimum.accumulate(nm)).max()) for nm in (loads_nm, -loads_nm))
    outer, slope_nm_rad = _PLACES > 0.75, float(np.polyfit(places_rad, loads_nm, 1)[0])
    # The slope over all of the way is the steadier, but says nothing of where a ripple is heading.
    last_nm_rad = np.polyfit(places_rad[outer], loads_nm[outer], 1)[0] if ripple_nm > drag_nm / 2 else slope_nm_rad
    load_nm = float(loads_nm[outer].mean() + last_nm_rad * (far_rad - places_rad[outer].mean()))
    inertial_nm = inertia_kg_m2 * float(np.abs(acceleration).max())
    doubt_nm = max(_noise_nm(trace), _INERTIA_DOUBT * inertial_nm, _RIPPLE_DOUBT * ripple_nm)
    return FeltLoad(far_rad, friction_nm, drag_nm, load_nm, slope_nm_rad, doubt_nm)


def _noise_nm(trace: Trace) -> float:
    """The load that a free shaft may seem to have, through the encoder's noise and what the fit leaves out."""
    ticks_nm = float(np.diff(trace.torque_nm[: trace.tape.spans[3].stop]).std()) / math.sqrt(2)
    averaged_nm = _SIGMAS * ticks_nm / math.sqrt(_AVERAGED_S * trace.tape.rate_hz)
    return max(_NOISE_SHARE * trace.peak_nm, min(averaged_nm, _MOST_NOISE_SHARE * float(trace.tape.cap_nm.max())))


def _inertia_and_viscosity(
    torque_nm: Floats, speed_rad_s: Floats, acceleration: Floats, wanted_rad_s2: Floats
) -> tuple[float, float]:
    """Cogging can pass for inertia, and friction that wanders for viscosity. So each is fitted only where it is plain.

    The encoder's noise is in both the acceleration and the torque, so the command's acceleration is the instrument.
    """

    def fit(is_heavy: bool, is_viscous: bool, ripples: bool) -> tuple[float, Floats]:
        loads = np.polynomial.legendre.legvander(2 * np.tile(_PLACES, 2) - 1, _RIPPLE_DEGREE if ripples else 2)
        others = np.column_stack([speed_rad_s * is_viscous, np.repeat([1.0, -1.0], len(_PLACES)), loads])
        terms, instruments = (np.column_stack([column * is_heavy, others]) for column in (acceleration, wanted_rad_s2))
        foretold = instruments @ np.linalg.lstsq(instruments, terms)[0]
        solution = np.linalg.lstsq(foretold, torque_nm)[0]
        scatter_nm = float((torque_nm - terms @ solution).std())
        return scatter_nm / _EXPLAINS_SHARE ** (is_viscous + ripples), solution

    choices = itertools.product((False, True), repeat=3)
    _, solution = min(itertools.starmap(fit, choices), key=lambda found: found[0])
    return max(0.0, float(solution[0])), max(0.0, float(solution[1]))
