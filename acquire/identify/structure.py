"""What the twin still gets wrong in a way that repeats, and so is no noise."""

from collections.abc import Iterator, Sequence

import numpy as np
import scipy
from numpy.typing import NDArray

from acquire.backends.replay import Replayed
from acquire.data.log import Log
from acquire.identify.problem import Problem
from acquire.plan.tape import Floats

_BINS = 12
_STRETCH_S = 5.0
_LEAST_SHARE = 0.1  # Of the squared error.
_LEAST_MISSED = 0.25
_BAND_HZ = 3


def structure_notes(problem: Problem, replays: Sequence[Replayed]) -> Iterator[str]:
    logs = [run.log for run in problem.misfits]
    columns = np.hstack([_columns(log, replayed) for log, replayed in zip(logs, replays, strict=True)])
    miss_nm, speed_rad_s, angle_rad, gear_nm, powered_s = columns[:, np.isfinite(columns).all(axis=0)]
    if not len(miss_nm):
        return
    halves = (powered_s // _STRETCH_S % 2).astype(bool)
    along_nm = miss_nm * np.sign(speed_rad_s)  # As friction would act.
    for name, values, errors_nm, hint in (
        ("speed", speed_rad_s, [miss_nm], "a law of friction that the model lacks"),
        ("angle", angle_rad, [miss_nm, along_nm], "a cable, a tight spot or an eccentric gear"),
        ("load", gear_nm, [miss_nm, along_nm], "a loss under load, or a torque constant that saturates"),
        ("time", powered_s, [miss_nm, along_nm], "a motor that changed between the runs"),
    ):
        if (share := max(_foretold(values, miss, halves) for miss in errors_nm)) >= _LEAST_SHARE:
            yield f"{share:.0%} of the twin's remaining error goes with {name}. That may be {hint}."
    share, frequency_hz = _worst_band(logs, replays)
    if share >= _LEAST_MISSED:
        yield f"The twin misses {share:.0%} of the motion at a frequency of {frequency_hz:g} Hz, as near a resonance."


def _columns(log: Log, replayed: Replayed) -> Floats:
    """The miss is turned into the torque that would cause it, so that runs at different gains agree."""
    miss_nm = (replayed.position_rad - log.position_rad) * log.commands.kp_nm_rad
    columns = [miss_nm, replayed.speed_rad_s, log.position_rad, replayed.gear_nm, log.powered_s + log.t_s]
    return np.array(columns)[:, log.scored][:, :: max(1, round(log.rate_hz / 100))]


def _foretold(values: Floats, errors: Floats, halves: NDArray[np.bool_]) -> float:
    """The share of each half's squared error that the other half's means foretell, bin by bin."""
    bins = np.searchsorted(np.quantile(values, np.linspace(0, 1, _BINS + 1)[1:-1]), values)
    left = 0.0
    for half in (halves, ~halves):
        counts, sums = (np.bincount(bins[half], weights, _BINS) for weights in (None, errors[half]))
        left += np.sum((errors - (sums / np.maximum(counts, 1))[bins])[~half] ** 2)
    return float(1 - left / max(np.sum(errors**2), 1e-300))


def _worst_band(logs: Sequence[Log], replays: Sequence[Replayed]) -> tuple[float, float]:
    """The largest share of a run's motion that the twin misses, in a band that holds much of its error."""
    worst = 0.0, 0.0
    for log, replayed in zip(logs, replays, strict=True):
        rows = round(log.rate_hz)  # So that there is a line for each Hz.
        if log.scored.sum() > 2 * rows and np.isfinite(log.commands.position_rad[log.scored]).all():
            moves_rad = [log.position_rad, log.position_rad - replayed.position_rad, log.commands.position_rad]
            lines = np.nan_to_num(np.array(moves_rad)[:, log.scored] - [[log.origin_rad], [0.0], [log.origin_rad]])
            real, miss, asked = scipy.ndimage.uniform_filter1d(
                scipy.signal.welch(lines, nperseg=rows, detrend=False)[1], _BAND_HZ
            )
            # Stick-slip has a frequency too, but not one that was asked for.
            matters = (miss > _LEAST_SHARE * miss.sum()) & (asked > real / 10) & (np.arange(len(miss)) >= _BAND_HZ)
            shares = np.sqrt(np.abs(miss / real)) * matters
            worst = max(worst, (float(shares.max()), float(shares.argmax())))
    return worst
