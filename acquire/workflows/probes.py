"""The small tapes with which `tune` and `move` feel a motor out. Each goes out to the free side and back."""

import math
from dataclasses import dataclass

import numpy as np

from acquire.plan import Common, Motion, Plan, Segment, Station
from acquire.plan.motion import move_duration_s, raised_cosine, trapezoid
from acquire.plan.tape import Floats
from acquire.protocol.board import Board
from acquire.safety.limits import resolution_of
from acquire.session.checks.plan import LEAST_COUNTS

SHAKE_S = 1.0
_SHAKEN_SLIDES = ("shake out", "shake back", "shake out again", "shake back again")
_TONES_HZ = (3, 8, 20)  # Whole cycles in a shake.
_TICKS_PER_CYCLE = 6
_SPEED_SHARE = 0.25
_DASHES, _DASH_SPEED_SHARE, _SHORTEST_DASH_S = 2, 0.45, 0.25
_SLEW_SHARE = 0.8
_PAUSE_S = 0.2
_SETTLE_S = 4.0
_RAMP_S, _LEAST_CRUISE_S = 0.4, 0.8


def step_rad(station: Station, board: Board) -> float:
    return board.encoder.step_rev * station.conversion.rad_per_rev


def least_reach_rad(station: Station, board: Board) -> float:
    """The guards need a few counts of a coarse encoder."""
    return 1.02 * LEAST_COUNTS * resolution_of(station, board).coarse_step_rev * station.conversion.rad_per_rev


def slide(station: Station, common: Common, reach_rad: float, out_cap_nm: float) -> Plan:
    """Out and back: it shows what pull the shaft needs. Whatever it has disturbed, the whole cap may bring back."""
    duration_s = move_duration_s(reach_rad, _SPEED_SHARE * station.limits.max_speed_rad_s, 0.8)
    motion = Motion(common).hold("rest", _PAUSE_S, cap_nm=out_cap_nm)
    motion.move("out", station.free_sign * reach_rad, duration_s, cap_nm=out_cap_nm)
    return settled(motion.hold("hold", _PAUSE_S).move("back", 0.0, duration_s))


def sweep(station: Station, common: Common, far_rad: float, slowness: float = 1.0) -> Plan:
    """Out and back at a steady speed, at which a load cannot pass for inertia."""
    by_clearance_rad_s = 8 * (station.limits.clearance_rad or math.inf)  # For the run-on, as it comes back.
    cruise_s = max(_LEAST_CRUISE_S, abs(far_rad) / min(station.easy_speed_rad_s, by_clearance_rad_s))
    motion, cruise_s, ramp_s = Motion(common).hold("rest", _PAUSE_S), slowness * cruise_s, slowness * _RAMP_S
    share, share_per_s = trapezoid(motion.times(cruise_s + ramp_s + 1 / common.rate_hz), cruise_s, ramp_s)
    motion.add(Segment("out", far_rad * share, far_rad * share_per_s), far_rad).hold("hold", _PAUSE_S)
    return settled(motion.add(Segment("back", far_rad * (1.0 - share), -far_rad * share_per_s), 0.0))


def settled(motion: Motion) -> Plan:
    # A flywheel that was let go while it still swings would coast on, under no guard.
    return motion.hold("settle", _SETTLE_S, until="still").hold("rest", _PAUSE_S / 4).plan()


def tones_hz(rate_hz: int) -> list[int]:
    return [tone_hz for tone_hz in _TONES_HZ if tone_hz * _TICKS_PER_CYCLE <= rate_hz]


def shake_envelope(since_s: Floats) -> Floats:
    return np.sin(np.pi * np.clip(since_s / SHAKE_S, 0.0, 1.0)) ** 2


@dataclass(frozen=True)
class Shake:
    """Slides with tones of torque on top. While it slides, friction holds steady, and the tones meet inertia alone."""

    station: Station
    reach_rad: float
    kp_nm_rad: float
    friction_nm: float
    inertia_kg_m2: float  # A first guess, or 0.
    spare_nm: float  # What the slide leaves of the cap.
    most_kg_m2: float  # That the slide could have hidden.

    @property
    def slide_s(self) -> float:
        return move_duration_s(self.reach_rad, _SPEED_SHARE * self.station.limits.max_speed_rad_s, 1.5 * SHAKE_S)

    @property
    def begins_s(self) -> float:
        """A little after the middle, since the shaft sets off late."""
        return 0.7 * (self.slide_s - SHAKE_S) if self.slide_s < 2 * SHAKE_S else (self.slide_s - SHAKE_S) / 2

    def plan(self, common: Common) -> Plan:
        motion = Motion(common).hold("rest", _PAUSE_S)
        t_s = motion.times(self.slide_s)
        rise, slope = raised_cosine(t_s, len(t_s) / common.rate_hz)
        far_rad, torque_nm = self.station.free_sign * self.reach_rad, self._tones_nm(t_s - self.begins_s, common)
        if self.station.limits.side != "both":  # No tone may outpull the spring that keeps the shaft off its stop.
            spring_nm = self.kp_nm_rad * self.reach_rad * np.minimum(rise, 1.0 - rise)
            torque_nm /= max(1.0, 1.1 * float((np.abs(torque_nm)[1:] / spring_nm[1:]).max()))
        for number, label in enumerate(_SHAKEN_SLIDES):
            share, way = (1.0 - rise, -1.0) if number % 2 else (rise, 1.0)
            sign = 1.0 if number < 2 else -1.0  # What the slide itself causes then cancels.
            motion.add(Segment(label, far_rad * share, way * far_rad * slope, feedforward_nm=sign * torque_nm))
        for _ in range(_DASHES):
            motion.move("dash out", far_rad, self._dash_s(common)).move("dash back", 0.0, self._dash_s(common))
        return settled(motion.hold("hold", 2 * _PAUSE_S))

    def _dash_s(self, common: Common) -> float:
        """As quick as is safe. A coarse encoder misses the tones, and sees only how the shaft lags in these."""
        if self.station.limits.side != "both" or self.station.limits.clearance_rad:  # It may not overshoot or run on.
            return self.slide_s
        most_rad_s2 = min(self.station.accel_limit_rad_s2(common.rate_hz) / 4, self.spare_nm / 2 / self.most_kg_m2)
        by_accel_s = math.pi * math.sqrt(self.reach_rad / 2 / most_rad_s2)
        quickest_rad_s = _DASH_SPEED_SHARE * self.station.limits.max_speed_rad_s
        return min(move_duration_s(self.reach_rad, quickest_rad_s, max(by_accel_s, _SHORTEST_DASH_S)), self.slide_s)

    def _tones_nm(self, since_s: Floats, common: Common) -> Floats:
        tones_rad_s = math.tau * np.array(tones_hz(common.rate_hz))
        # Friction bounds the answer to a torque below it, and inertia the answer to any.
        harmless_nm = np.maximum(
            self.friction_nm / 4, self.inertia_kg_m2 * tones_rad_s * 0.05 * self.station.limits.max_speed_rad_s
        )
        by_slew_nm = _SLEW_SHARE * self.station.feedforward_slew_nm_s / len(tones_rad_s) / (tones_rad_s + math.pi)
        sizes_nm = np.minimum(np.minimum(harmless_nm, by_slew_nm), self.spare_nm / len(tones_rad_s))
        torque_nm: Floats = shake_envelope(since_s) * (sizes_nm @ np.sin(np.outer(tones_rad_s, since_s)))
        return torque_nm
