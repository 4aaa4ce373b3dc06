"""Inertia, from chirps: by regression, and then by replay error where that has a minimum.

Torque is sampled just before each new command, when the setpoint is stalest. The regression therefore reads low,
by up to kd × half a period. A replay samples in the same way, and so is free of that.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from acquire.analysis.bootstrap import block_counts, block_sums, effective_blocks
from acquire.analysis.fit.chirp_regression import DELAYS_S, fit_chirp_regression
from acquire.analysis.fit.signals import OTHER_WINDOWS, Signals
from acquire.analysis.terms import Estimate, moves_with_window
from acquire.analysis.twin.replay import Twin, replay
from acquire.analysis.twin.scene import Mechanics, twin_scene
from acquire.analysis.workers import in_parallel
from acquire.evidence.record import Record
from acquire.evidence.run import Run
from acquire.plan.tape import Floats

_BLOCK_S = 0.5
_MOST_REPLAYED_S = 60.0
_TRIED_APART = 0.15  # Of the inertia.
_MOST_SEARCHES = 3
_FASTEST_DAMPING_RAD_S = 600.0  # With less inertia than kd over this, the loop would have rung.
# The bootstrap sees noise, and not the errors of the model. This share of the two methods' difference stands for those.
_DISAGREEMENT_SHARE = 0.4


@dataclass(frozen=True)
class Inertia:
    estimate: Estimate
    by_replay: bool
    delay_s: float
    objection: str | None


def inertia_from_gains(record: Record) -> float:
    """What a run's gains would damp critically. It is no measurement."""
    return float(record["gains"]["kd_nm_s_rad"] ** 2 / (4 * record["gains"]["kp_nm_rad"]))


def fit_inertia(
    runs: Sequence[Run],
    chirps: Sequence[Signals],
    cycles_per_turn: Sequence[float],
    twin_for: Callable[[float], Mechanics] | None,
) -> Inertia:
    """`twin_for` gives the rest of the twin for an inertia, where the plateaus have told it."""
    regression, delay_s = fit_chirp_regression(chirps, cycles_per_turn)
    kd_nm_s_rad = max(float(np.nanmax(run.cmd_kd_nm_s_rad)) for run in runs)
    start_kg_m2 = max(regression.value, kd_nm_s_rad / _FASTEST_DAMPING_RAD_S)
    if twin_for and (replayed := _least_replay_error(runs, twin_for, start_kg_m2)):
        return Inertia(replayed.widened(_DISAGREEMENT_SHARE * (replayed.value - regression.value)), True, delay_s, None)
    others = [fit_chirp_regression(chirps, cycles_per_turn, stretch).inertia.value for stretch in OTHER_WINDOWS]
    objection = moves_with_window(regression.value, others)
    if abs(delay_s) >= DELAYS_S[-1]:
        objection = f"The fit is ill-conditioned: no delay within ±{DELAYS_S[-1] * 1e3:.0f} ms suits it"
    unseen_kg_m2 = kd_nm_s_rad * max(each.step_s for each in chirps) / 2
    return Inertia(regression.widened(unseen_kg_m2, others[-1] - regression.value), False, delay_s, objection)


def _least_replay_error(
    runs: Sequence[Run], twin_for: Callable[[float], Mechanics], middle_kg_m2: float
) -> Estimate | None:
    began_s = np.cumsum([0.0, *(run.t_s[-1] for run in runs)])
    runs = [run for run, before_s in zip(runs, began_s, strict=False) if before_s < _MOST_REPLAYED_S]
    for _ in range(_MOST_SEARCHES):
        tried_kg_m2 = middle_kg_m2 * (1 + _TRIED_APART * np.array([-1, 0, 1]))
        twins = [Twin(twin_scene(twin_for(each)), current_loop=True) for each in tried_kg_m2]
        blocks = [_block_products(run, twins) for run in runs]
        products = np.concatenate(blocks)
        if not np.isfinite(products).all() or not products[:, 1].any():
            return None
        totals = block_counts(len(products)) @ products
        found_kg_m2 = middle_kg_m2 * (1 + _TRIED_APART * totals[:, 0] / np.maximum(totals[:, 1], 1e-300))
        if abs(found_kg_m2[0] / middle_kg_m2 - 1) <= _TRIED_APART:
            return Estimate(float(found_kg_m2[0]), float(found_kg_m2[1:].std()), effective_blocks(products[:, 1]) - 1)
        middle_kg_m2 = float(np.clip(found_kg_m2[0], middle_kg_m2 / 2, middle_kg_m2 * 2))
    return None


def _block_products(run: Run, twins: Sequence[Twin]) -> Floats:
    """A Gauss-Newton step's two sums, by block: error × sensitivity, and sensitivity squared."""
    rows = np.isfinite(run.position_rad)
    lighter, middle, heavier = (each.position_rad[rows] for each in in_parallel(lambda twin: replay(run, twin), twins))
    sensitivity_rad, error_rad = (heavier - lighter) / 2, run.position_rad[rows] - middle
    return block_sums(
        np.column_stack([error_rad, sensitivity_rad]) * sensitivity_rad[:, None], _BLOCK_S * run.record["rate_hz"]
    )
