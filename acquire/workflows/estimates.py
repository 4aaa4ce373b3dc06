"""What a probe's evidence shows of friction and load: enough to choose gains, and no twin.

The torque is worked out from what the position loop asked for. The one that a board reports is far noisier.
"""

from dataclasses import dataclass

import numpy as np

from acquire.evidence.run import Run
from acquire.plan.stillness import still_band_rad
from acquire.plan.tape import Floats, Tape
from acquire.protocol import modes

_SMOOTH_S = 0.2
_MOVED_SHARE = 0.1  # Of what was commanded.
_SLIDING_SHARE = 0.15  # Of the top speed.
# Of the torque. Friction that falls with speed can pass for less than the first, and nothing for more than the second.
_HEAVY_SHARES = (0.05, 0.4)
_SLOW_REPLY_S = 0.002
_HELD_SHARE = 0.8  # Of the friction, which varies, the most load that it is trusted with.
_LEAST_STEPS = 10  # Of the encoder, to see a slope.
_MOST_ONE_WAY_SHARE = 0.7


@dataclass(frozen=True)
class Trace:
    """A run on its tape's own ticks, from the origin, with the gaps bridged."""

    tape: Tape
    position_rad: Floats
    loop_nm: Floats  # Without the feedforward, and before the cap.

    @classmethod
    def of(cls, run: Run, tape: Tape) -> "Trace":
        raw = run.raw
        round_trip_s = raw["t_reply_s"] - raw["t_s"]
        on_tape = (raw["tape_row"] >= 0) & (raw["mode"] == modes.POSITION)
        kept = on_tape & (round_trip_s < np.nanmedian(round_trip_s) + _SLOW_REPLY_S)
        t_s = raw["t_s"][kept] - np.median((raw["t_s"] - raw["tape_row"] / tape.rate_hz)[kept])
        loop_nm = run.cmd_kp_nm_rad * (run.control_position_rad - run.position_rad)
        loop_nm += run.cmd_kd_nm_s_rad * (run.control_velocity_rad_s - run.velocity_rad_s)
        ticks_s = np.arange(len(tape)) / tape.rate_hz
        return cls(
            tape, *(np.interp(ticks_s, t_s, each[kept]) for each in (run.position_rad - run.origin_rad, loop_nm))
        )

    @property
    def torque_nm(self) -> Floats:
        # A command holds for a tick, so at each sample it has on average just half arrived.
        feedforward_nm = (self.tape.feedforward_nm + np.roll(self.tape.feedforward_nm, 1)) / 2
        torque_nm: Floats = np.clip(self.loop_nm + feedforward_nm, -self.tape.cap_nm, self.tape.cap_nm)
        return torque_nm

    def smooth(self, values: Floats) -> Floats:
        kernel = np.hanning(round(_SMOOTH_S * self.tape.rate_hz) // 2 * 2 + 3)
        return np.convolve(np.pad(values, len(kernel) // 2, "edge"), kernel / kernel.sum(), "valid")

    @property
    def travel_rad(self) -> float:
        return float(np.ptp(self.smooth(self.position_rad)))

    @property
    def furthest_rad(self) -> float:
        return float(max(self.smooth(self.position_rad), key=abs))

    def has_moved(self, step_rad: float) -> bool:
        return self.travel_rad > max(_MOVED_SHARE * float(np.ptp(self.tape.position_rad)), still_band_rad(step_rad))

    @property
    def lag_rad(self) -> float:
        """The most, once the first rest has let the shaft come home."""
        return float(np.abs(self.smooth(self.tape.position_rad - self.position_rad))[self.tape.spans[1].start :].max())

    @property
    def peak_nm(self) -> float:
        return float(np.abs(self.smooth(self.torque_nm))[self.tape.spans[1].start :].max())


@dataclass(frozen=True)
class Sliding:
    friction_nm: float
    load_nm: float  # At the origin.
    load_nm_rad: float
    inertia_kg_m2: float  # 0 unless it takes so much of the torque that a slide alone shows it.

    def load_within_nm(self, far_rad: float) -> float:
        return max(abs(self.load_nm), abs(self.load_nm + self.load_nm_rad * far_rad))


def _while_sliding(trace: Trace) -> tuple[Floats, Floats, Floats, Floats]:
    """Speed, position, acceleration and torque, at the moments when the shaft slid."""
    position_rad = trace.smooth(trace.position_rad)
    speed = np.gradient(position_rad) * trace.tape.rate_hz
    acceleration = np.gradient(speed) * trace.tape.rate_hz
    slid = np.abs(speed) >= _SLIDING_SHARE * np.abs(speed).max()
    return speed[slid], position_rad[slid], acceleration[slid], trace.smooth(trace.torque_nm)[slid]


def sliding(trace: Trace, known_kg_m2: float) -> Sliding:
    """A first look. The inertia that an earlier slide showed stands, unless this one shows it too."""
    speed_rad_s, _, acceleration, torque_nm = _while_sliding(trace)
    way = np.sign(speed_rad_s)
    terms = np.column_stack([way, np.ones_like(way), acceleration])
    solution = np.linalg.lstsq(terms, torque_nm)[0]
    friction, load, inertia = map(float, solution)
    explained_nm, unexplained_nm = inertia * acceleration.std(), (torque_nm - terms @ solution).std()
    least_nm, plain_nm = (share * np.abs(torque_nm).mean() for share in _HEAVY_SHARES)
    is_heavy = explained_nm > min(max(1.5 * unexplained_nm, least_nm), plain_nm)
    return Sliding(max(friction, 0.0), load, 0.0, inertia if is_heavy else known_kg_m2)


def sliding_with(trace: Trace, inertia_kg_m2: float | None) -> Sliding:
    """A load that grows with the angle is told from the inertia if that is known, or by slides of several speeds."""
    speed_rad_s, position_rad, acceleration, torque_nm = _while_sliding(trace)
    columns = [np.sign(speed_rad_s), np.ones_like(speed_rad_s), position_rad, acceleration * (inertia_kg_m2 is None)]
    known_kg_m2 = inertia_kg_m2 or 0.0
    friction, load, slope, more = np.linalg.lstsq(np.column_stack(columns), torque_nm - known_kg_m2 * acceleration)[0]
    return Sliding(max(float(friction), 0.0), float(load), float(slope), known_kg_m2 + float(more))


def toppling_nm_rad(trace: Trace, step_rad: float) -> tuple[float, float]:
    """How fast a load that pushes the shaft away from its origin grows: at least, and at most.

    In a smooth slide, inertia acts just as such a load does.
    """
    if trace.travel_rad < max(_LEAST_STEPS * step_rad, float(np.ptp(trace.tape.position_rad)) / 2):
        return 0.0, 0.0
    least, most = sorted(max(0.0, -sliding_with(trace, kg_m2).load_nm_rad) for kg_m2 in (None, 0.0))
    return least, most


@dataclass(frozen=True)
class Hold:
    """What would keep a limp shaft at the far end of a sweep, and what would pull it away."""

    friction_nm: float
    load_nm: float

    @property
    def slips(self) -> bool:
        return abs(self.load_nm) > _HELD_SHARE * self.friction_nm


def hold_at_the_end(trace: Trace) -> Hold | None:
    """Friction turns with the way, and a load does not. None unless the shaft slid both ways."""
    speed_rad_s, position_rad, acceleration, torque_nm = _while_sliding(trace)
    way, far_rad = np.sign(speed_rad_s), position_rad[np.abs(position_rad).argmax()]
    if abs(way.mean()) > _MOST_ONE_WAY_SHARE:
        return None
    to_go = 1.0 - position_rad / far_rad
    terms = np.column_stack([way, np.ones_like(way), to_go, to_go**2, acceleration, speed_rad_s])
    friction_nm, load_nm, *_, viscous_nm_s_rad = map(float, np.linalg.lstsq(terms, torque_nm)[0])
    # Viscous friction holds nothing at rest, and friction that is greater at rest is not counted on.
    return Hold(max(0.0, friction_nm + min(0.0, viscous_nm_s_rad) * float(np.abs(speed_rad_s).mean())), load_nm)
