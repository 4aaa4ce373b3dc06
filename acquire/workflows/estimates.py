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


@dataclass(frozen=True)
class Trace:
    """A run on its tape's own ticks, from the origin, with the gaps bridged. Closing in follows on from them."""

    tape: Tape
    position_rad: Floats
    loop_nm: Floats  # Without the feedforward, and before the cap.

    @classmethod
    def of(cls, run: Run, tape: Tape) -> "Trace":
        raw = run.raw
        round_trip_s = raw["t_reply_s"] - raw["t_s"]
        on_tape = (raw["tape_row"] >= 0) & (raw["mode"] == modes.POSITION)
        has_begun = np.logical_or.accumulate(on_tape) & (raw["mode"] == modes.POSITION)
        kept = (
            has_begun
            & (raw["cmd_mode"] == modes.POSITION)
            & (round_trip_s < np.nanmedian(round_trip_s) + _SLOW_REPLY_S)
        )
        t_s = raw["t_s"][kept] - np.median((raw["t_s"] - raw["tape_row"] / tape.rate_hz)[kept & on_tape])
        loop_nm = run.cmd_kp_nm_rad * (run.control_position_rad - run.position_rad)
        loop_nm += run.cmd_kd_nm_s_rad * (run.control_velocity_rad_s - run.velocity_rad_s)
        ticks_s = np.arange(len(tape)) / tape.rate_hz
        return cls(
            tape, *(np.interp(ticks_s, t_s, values[kept]) for values in (run.position_rad - run.origin_rad, loop_nm))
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


def sliding_at_several_speeds(trace: Trace) -> Sliding:
    """Only then can a load that grows with the angle be told from the inertia."""
    speed_rad_s, position_rad, acceleration, torque_nm = _while_sliding(trace)
    terms = np.column_stack([np.sign(speed_rad_s), np.ones_like(speed_rad_s), position_rad, acceleration])
    friction_nm, load_nm, load_nm_rad, inertia_kg_m2 = map(float, np.linalg.lstsq(terms, torque_nm)[0])
    return Sliding(max(friction_nm, 0.0), load_nm, load_nm_rad, inertia_kg_m2)
