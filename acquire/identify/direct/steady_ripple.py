"""Ripple, from torque against angle at a steady speed."""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np
import scipy

from acquire.identify.direct.regression import DOF, TorqueSamples, resampled_fits
from acquire.identify.ripple_map import waves_at
from acquire.model.terms.ripple import MOST_HARMONICS, Ripple
from acquire.plan.tape import Floats
from acquire.twin.measurement import Measurement
from acquire.uncertainty.estimate import Estimate, TermSpec, too_loose

_SPEC = TermSpec(
    "N·m",
    "the RMS of the harmonics of torque against angle at a steady speed, as the loop follows them; blocks resampled",
    "import a run at one slow speed, over ten turns of the rotor or more",
)
_STEADY_SHARE, _MOSTLY = 0.15, 0.6  # Of the usual speed; of the rows.
_ROWS_PER_CYCLE, _FEWEST_TURNS, _MOST_ROWS = 4, 5, 20_000
_STRONG_SHARE, _STRONG_NOISES = 0.4, 8.0  # Of the strongest wave; of the usual one.


def steady_ripple(logs: Sequence[TorqueSamples], output_per_rotor: float | None) -> Measurement | None:
    """From the longest steady run, since a board's zero may move between two. None if there is none."""
    runs = [(samples, rows[:_MOST_ROWS]) for samples in logs if len(rows := _steady_rows(samples))]
    if not runs:
        return None
    samples, rows = max(runs, key=lambda run: np.ptp(run[0].angle_rad[run[1]]))
    angle_rad, torque_nm = samples.angle_rad[rows], samples.torque_nm[rows]
    step_rad = float(np.median(np.abs(samples.speed_rad_s[rows]))) / samples.rate_hz
    if not (per_rad := 1 / output_per_rotor if output_per_rotor else _slowest_strong_wave(angle_rad, torque_nm)):
        return _SPEC.refused("No wave of the torque stands out, and no --gear-ratio says where to look")
    orders = min(MOST_HARMONICS, int(math.tau / (_ROWS_PER_CYCLE * step_rad * per_rad)))
    if not orders or np.ptp(angle_rad) * per_rad < _FEWEST_TURNS * math.tau:
        return _SPEC.refused("The steady run is too fast for its rate, or too short")
    drift = np.vander(np.linspace(-1, 1, len(rows)), 3)
    drawn = resampled_fits(np.hstack([waves_at(angle_rad * per_rad, 2 * orders), drift]), torque_nm, samples.rate_hz)
    waves_nm = drawn[:, : 2 * orders]
    # Noise adds its own power to each wave's.
    powers = (waves_nm**2).sum(axis=1) / 2 - waves_nm[1:].var(axis=0).sum() / 2
    estimate = Estimate(math.sqrt(max(0.0, powers[0])), float(np.sqrt(powers[1:].clip(0.0)).std()), DOF)
    details = Ripple(tuple(waves_nm[0].tolist())).details() | {"cycles_per_turn": per_rad}
    found = _SPEC.answer(estimate, too_loose(estimate), **details)
    if output_per_rotor or found.reason:
        return found
    words = (
        f"Order 1 is the slowest strong wave, at {per_rad:.2f} cycles a turn. If the rotor differs, give --gear-ratio."
    )
    return dataclasses.replace(found, reason=words)


def _steady_rows(samples: TorqueSamples) -> np.ndarray:
    usual_rad_s = np.median(samples.speed_rad_s)
    rows = np.flatnonzero(np.abs(samples.speed_rad_s - usual_rad_s) < _STEADY_SHARE * abs(usual_rad_s))
    return rows if len(rows) > _MOSTLY * len(samples.speed_rad_s) else rows[:0]


def _slowest_strong_wave(angle_rad: Floats, torque_nm: Floats) -> float | None:
    """In cycles for each turn of the joint. A load on the joint itself makes one, and is passed over."""
    order, count = np.argsort(angle_rad), len(angle_rad)
    grid_rad = np.linspace(angle_rad.min(), angle_rad.max(), count)
    shaped_nm = np.interp(grid_rad, angle_rad[order], (torque_nm - torque_nm.mean())[order]) * np.hanning(count)
    sizes = np.abs(np.fft.rfft(shaped_nm, 4 * count))
    per_rad = math.tau * np.fft.rfftfreq(4 * count, grid_rad[1] - grid_rad[0])
    line = 4 * per_rad[1]
    sizes[per_rad < max(1 + 2 * line, _FEWEST_TURNS * line)] = 0.0
    is_strong = (sizes >= _STRONG_SHARE * sizes.max()) & (sizes > _STRONG_NOISES * np.median(sizes))
    if not is_strong.any():
        return None
    first = per_rad[is_strong.argmax()]
    best = scipy.optimize.minimize_scalar(
        lambda cycles: -abs(shaped_nm @ np.exp(1j * cycles * grid_rad)), bounds=(first - line / 2, first + 1.5 * line)
    )
    return float(best.x)
