"""What a probe's evidence shows of friction, load and inertia: enough to choose gains, and no twin.

The torque is worked out from what the position loop asked for. The one that a board reports is far noisier.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from acquire.evidence.run import Run
from acquire.plan.tape import Floats, Tape
from acquire.protocol import modes
from acquire.workflows.gains import Lags
from acquire.workflows.probes import SHAKE_S, SHAKEN_SLIDES, shake_envelope, tones_hz

_SMOOTH_S = 0.2
_SLIDING_SHARE = 0.15  # Of the top speed.
# Of the torque. Friction that falls with speed can pass for less than the first, and nothing for more than the second.
_HEAVY_SHARES = (0.05, 0.4)
_SLOW_REPLY_S = 0.002
_MODEL_DOUBT = 0.15
_LEAST_SIGMAS = 2.0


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
    """Direction, position, acceleration and torque, at the moments when the shaft slid."""
    position_rad = trace.smooth(trace.position_rad)
    speed = np.gradient(position_rad) * trace.tape.rate_hz
    acceleration = np.gradient(speed) * trace.tape.rate_hz
    slid = np.abs(speed) >= _SLIDING_SHARE * np.abs(speed).max()
    return np.sign(speed)[slid], position_rad[slid], acceleration[slid], trace.smooth(trace.torque_nm)[slid]


def sliding(trace: Trace, known_kg_m2: float) -> Sliding:
    """A first look. The inertia that an earlier slide showed stands, unless this one shows it too."""
    way, _, acceleration, torque_nm = _while_sliding(trace)
    terms = np.column_stack([way, np.ones_like(way), acceleration])
    solution = np.linalg.lstsq(terms, torque_nm)[0]
    friction, load, inertia = map(float, solution)
    explained_nm, unexplained_nm = inertia * acceleration.std(), (torque_nm - terms @ solution).std()
    least_nm, plain_nm = (share * np.abs(torque_nm).mean() for share in _HEAVY_SHARES)
    is_heavy = explained_nm > min(max(1.5 * unexplained_nm, least_nm), plain_nm)
    return Sliding(max(friction, 0.0), load, 0.0, inertia if is_heavy else known_kg_m2)


def sliding_with(trace: Trace, inertia_kg_m2: float) -> Sliding:
    """With the inertia known, a load that grows with the angle can be told from it."""
    way, position_rad, acceleration, torque_nm = _while_sliding(trace)
    terms = np.column_stack([way, np.ones_like(way), position_rad])
    friction, load, slope = map(float, np.linalg.lstsq(terms, torque_nm - inertia_kg_m2 * acceleration)[0])
    return Sliding(max(friction, 0.0), load, slope, inertia_kg_m2)


@dataclass(frozen=True)
class Inertia:
    """A belt or a gear's play hides the load from quick motion, so each tone may meet another inertia."""

    likely_kg_m2: float
    least_kg_m2: float
    most_kg_m2: float


def inertia(trace: Trace, begins_s: float, lags: Lags) -> Inertia | None:
    """From the tones of a shake. None if the encoder saw none of them clearly."""
    seen = [each for hz in tones_hz(trace.tape.rate_hz) if (each := _inertia_at(trace, begins_s, math.tau * hz, lags))]
    if not seen:
        return None
    values, sigmas = np.array(seen).T
    likely = float(np.exp(np.average(np.log(values), weights=(values / sigmas) ** 2)))
    return Inertia(likely, float((values - sigmas).min()), float((values + sigmas).max()))


def _inertia_at(trace: Trace, begins_s: float, tone_rad_s: float, lags: Lags) -> tuple[float, float] | None:
    """Torque = inertia × acceleration + damping × speed, at one frequency. Only the tone itself is coherent."""
    rate_hz, torque_nm = trace.tape.rate_hz, trace.torque_nm
    speed = np.gradient(trace.position_rad) * rate_hz
    acceleration = np.diff(trace.position_rad, 2, prepend=0.0, append=0.0) * rate_hz**2
    parts = []
    for span in trace.tape.spans:
        if span.label in SHAKEN_SLIDES:
            since_s = np.arange(span.stop - span.start) / rate_hz - begins_s
            listener = shake_envelope(since_s) * np.exp(-1j * tone_rad_s * since_s) / SHAKE_S
            heard = np.array([listener @ each[span.rows] for each in (torque_nm, acceleration, speed)])
            parts.append(heard / (listener @ trace.tape.feedforward_nm[span.rows]))
    s = 1j * tone_rad_s
    lag = lags.position(s) * lags.current(s)

    def solved(some: NDArray[np.complex128]) -> float:
        torque, acceleration, speed = some.mean(axis=0)
        return float((torque * lag / speed).imag / (acceleration / speed).imag)

    slides = np.array(parts)
    with np.errstate(all="ignore"):  # An encoder that saw nothing gives NaN.
        value, without_one = solved(slides), [solved(np.delete(slides, each, axis=0)) for each in range(len(slides))]
        sigma = math.hypot(float(np.std(without_one)) * math.sqrt(len(slides) - 1), _MODEL_DOUBT * value)
        is_coherent = abs(slides[:, 2].mean()) > slides[:, 2].std()
    return (value, sigma) if is_coherent and value > _LEAST_SIGMAS * sigma else None
