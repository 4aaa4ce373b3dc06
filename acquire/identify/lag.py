"""The closed loop's lag from command to motion. It varies with the tape, and never goes into the twin."""

from collections.abc import Sequence

import numpy as np

from acquire.data.signals import Signals
from acquire.twin.measurement import Measurement
from acquire.uncertainty.bootstrap import block_counts, block_sums, effective_blocks, lowest_of_parabola
from acquire.uncertainty.estimate import Estimate, TermSpec, too_loose

_LAGS_S = np.linspace(-0.05, 0.25, 151)
_BLOCK_S = 2.0


def lag_term(runs: Sequence[Signals], can_id: int) -> Measurement:
    method = "cross-correlation of commanded and measured speed in training; the closed loop's, and not in the twin"
    spec = TermSpec("s", method, f"acquire chirp --can-id {can_id}")
    if not runs:
        return spec.not_run("There is no usable training run")
    correlations = np.concatenate([_by_block(signals) for signals in runs])
    places = lowest_of_parabola(-block_counts(len(correlations)) @ correlations)
    lags_s = np.interp(places, np.arange(len(_LAGS_S)), _LAGS_S)
    estimate = Estimate(float(lags_s[0]), float(lags_s[1:].std()), effective_blocks(correlations.max(axis=1)) - 1)
    at_the_edge = None if _LAGS_S[0] < estimate.value < _LAGS_S[-1] else "The correlation has no peak within 0.25 s"
    return TermSpec("s", method, "").answer(estimate, at_the_edge, too_loose(estimate))


def _by_block(signals: Signals) -> np.ndarray:
    t_s, speed_rad_s = np.arange(len(signals)) * signals.step_s, signals.speed_rad_s
    products = (speed_rad_s * np.interp(t_s - lag_s, t_s, signals.cmd_rad_s) * signals.step_s for lag_s in _LAGS_S)
    return np.column_stack([block_sums(product, _BLOCK_S / signals.step_s) for product in products])
