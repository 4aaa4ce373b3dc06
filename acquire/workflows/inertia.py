"""The inertia that the position loop feels, from a shake: which of many trial shafts would have moved as this one did.

A replay, since a light shaft sticks between the tones, and a coarse encoder shows no acceleration. It needs no extra.
"""

import itertools
from dataclasses import dataclass

import numpy as np

from acquire.plan.station import Gains
from acquire.plan.stillness import STILL_WITHIN_RAD
from acquire.plan.tape import Floats
from acquire.workflows.estimates import Sliding, Trace
from acquire.workflows.gains import Lags

_SLOWEST_RAD_S, _TRIALS = 1.5, 72  # Under the probe's stiffness. A shaft as quick as the filter would have buzzed.
_FRICTION_SHARES = (0.85, 1.0, 1.17, 1.37, 1.6)
_LONGEST_STEP_S = 4e-4
_BAND_EDGES_HZ = (0.4, 1.0, 2.0, 5.0, 12.0, 28.0)
_PLAUSIBLE, _DECISIVE = 6.0, 80.0  # Differences of the logarithm of the likelihood.
_DOUBT, _COARSE_DOUBT = 1.1, 1.25  # Factors for what the replay leaves out, by the encoder.
_WIDEST_SPREAD = 30.0
_SAWTOOTH_SHARE = 0.3


@dataclass(frozen=True)
class FeltInertia:
    """A belt or a gear's play hides the load from quick motion, so each band of frequencies may meet another."""

    likely_kg_m2: float
    least_kg_m2: float
    most_kg_m2: float


def felt_inertia(trace: Trace, gains: Gains, sliding: Sliding, lags: Lags, count_rad: float) -> FeltInertia | None:
    """None if the encoder saw too little to bound it."""
    trials_kg_m2 = gains.kp_nm_rad / np.geomspace(_SLOWEST_RAD_S, lags.filter_rad_s, _TRIALS) ** 2
    kg_m2, shares = np.meshgrid(trials_kg_m2, _FRICTION_SHARES)
    replayed_rad = _replayed(trace, gains, lags, kg_m2.ravel(), shares.ravel(), sliding, count_rad)
    by_band = _misfits(trace, replayed_rad, count_rad).reshape(-1, *kg_m2.shape)
    misfit = by_band.sum(axis=0).min(axis=0)
    plausible = trials_kg_m2[misfit < misfit.min() + _PLAUSIBLE]
    least, most = plausible.min(), plausible.max()
    if most > _WIDEST_SPREAD * least:
        return None
    for band in by_band.min(axis=1):
        if band[misfit.argmin()] > band.min() + _DECISIVE:
            own = trials_kg_m2[band < band.min() + _DECISIVE / 2]
            least, most = min(least, own.max()), max(most, own.min())
    doubt = _COARSE_DOUBT if count_rad > STILL_WITHIN_RAD else _DOUBT
    return FeltInertia(float(trials_kg_m2[misfit.argmin()]), float(least / doubt), float(most * doubt))


def _misfits(trace: Trace, replayed_rad: Floats, count_rad: float) -> Floats:
    """By band and trial. Each band is weighed by what is left in it, since friction wanders and counts flicker."""
    power = np.abs(np.fft.rfft(replayed_rad - trace.position_rad[: len(replayed_rad), None], axis=0)) ** 2
    # Counts make a sawtooth, whose phase no replay knows. Chance likenesses to it must carry no weight.
    counts_hz = min(trace.tape.peak_speed_rad_s / count_rad, nyquist_hz := trace.tape.rate_hz / 2)
    power += len(replayed_rad) * count_rad**2 / 12 * nyquist_hz / counts_hz * _SAWTOOTH_SHARE
    hz = np.fft.rfftfreq(len(replayed_rad), 1 / trace.tape.rate_hz)
    edges_hz = [edge for edge in _BAND_EDGES_HZ if edge <= max(_BAND_EDGES_HZ[2], counts_hz / 3)]
    bands = [(low <= hz) & (hz < high) for low, high in itertools.pairwise(edges_hz)]
    return np.array([band.sum() * np.log(power[band].mean(axis=0)) for band in bands if band.any()])


def _replayed(
    trace: Trace, gains: Gains, lags: Lags, kg_m2: Floats, friction_shares: Floats, sliding: Sliding, count_rad: float
) -> Floats:
    """What the board would have reported at each tick, for each trial."""
    tape = trace.tape
    steps = int(np.ceil(1 / tape.rate_hz / min(_LONGEST_STEP_S, 0.4 / lags.filter_rad_s)))
    step_s, natural = 1 / tape.rate_hz / steps, lags.filter_rad_s
    per_nm, answers = step_s / kg_m2, -np.expm1(-step_s * lags.current_rad_s)
    most_slowed = friction_shares * sliding.friction_nm * per_nm
    angle, speed, seen_speed, torque = np.zeros((4, len(kg_m2)))
    angle += trace.position_rad[0]
    timed_rows = next((span.start for span in tape.spans if span.until != "end"), len(tape))
    seen, reported = angle.copy(), np.empty((timed_rows, len(kg_m2)))
    rows = zip(tape.position_rad, tape.velocity_rad_s, tape.feedforward_nm, tape.cap_nm, strict=True)
    for row, (wanted_rad, wanted_rad_s, feedforward_nm, cap_nm) in enumerate(itertools.islice(rows, timed_rows)):
        reported[row], load_nm = seen, sliding.load_nm + sliding.load_nm_rad * trace.position_rad[row]
        for step in range(steps):
            pushed_nm = gains.kp_nm_rad * (wanted_rad + wanted_rad_s * step * step_s) + gains.kd_nm_s_rad * wanted_rad_s
            asked = pushed_nm + feedforward_nm - gains.kp_nm_rad * seen - gains.kd_nm_s_rad * seen_speed
            torque += answers * (np.minimum(np.maximum(asked, -cap_nm), cap_nm) - torque)
            speed += (torque - load_nm) * per_nm
            speed -= np.minimum(np.maximum(speed, -most_slowed), most_slowed)
            angle += speed * step_s
            seen += seen_speed * step_s
            error = np.rint(angle / count_rad) * count_rad - seen
            seen += 2 * natural * step_s * error
            seen_speed += natural * natural * step_s * error
    return reported
