"""Where the fit starts: a regression of delayed torque on acceleration, friction and gravity."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy

from acquire.data.log import Log
from acquire.data.signals import Signals
from acquire.model.term import Sizes

_DELAYS_S = np.linspace(-0.025, 0.025, 21)
_FASTEST_DAMPING_RAD_S = 600.0  # With less inertia than kd over this, the loop would have rung.
_SLOWEST_RAD_S, _LEAST_KG_M2 = 0.002, 1e-8
_OTHER_INERTIAS = (0.3, 3.0, 10.0, 30.0)
_RIDGE = 1e-5  # Keeps alike columns, such as gravity's two over a short travel, from cancelling each other.


def inertia_from_gains(log: Log) -> float:
    """What a run's gains would damp critically. It is no measurement."""
    return float(log.commands.kd_nm_s_rad.max() ** 2 / (4 * log.commands.kp_nm_rad.max()))


class Start(NamedTuple):
    sizes: Sizes
    delay_s: float  # Of the torque, that suits the regression best.
    others: list[Sizes]  # With another inertia, where the regression does nearly as well with it.


def start_of(logs: Sequence[Log], signals: Sequence[Signals]) -> Start:
    gram, moments, powers = np.zeros((5, 5)), np.zeros((5, len(_DELAYS_S))), np.zeros(len(_DELAYS_S))
    carried_nm = float(np.mean([log.carried_nm for log in logs]))
    for log, run in zip(logs, map(Signals.for_regression, signals), strict=True):
        columns, weights = run.dynamics(log.carried_nm / carried_nm if carried_nm else 1.0)
        t_s, weighted, torque_nm = np.arange(len(run)) * run.step_s, columns.T * weights, run.smooth(run.torque_nm)
        gram += weighted @ columns
        for index, delay_s in enumerate(_DELAYS_S):
            delayed_nm = np.interp(t_s - delay_s, t_s, torque_nm)
            moments[:, index] += weighted @ delayed_nm
            powers[index] += weights @ delayed_nm**2
    gram += _RIDGE * np.diag(np.diag(gram))
    values = np.linalg.lstsq(gram, moments)[0]
    unexplained = powers - (values * moments).sum(axis=0)
    # In a motion of one frequency, a delay can pass for almost anything, so it must gain something.
    best = (unexplained / np.maximum(powers, 1e-300) * (1 + np.abs(_DELAYS_S) / _DELAYS_S[-1])).argmin()
    least_kg_m2 = max(log.commands.kd_nm_s_rad.max() / _FASTEST_DAMPING_RAD_S for log in logs)
    extents = _extents(logs, signals)

    def with_inertia(kg_m2: float) -> tuple[Sizes, float]:
        """The rest is regressed again, since a pendulum near its own frequency trades inertia for gravity."""
        rest = np.linalg.lstsq(gram[1:, 1:], moments[1:, best] - kg_m2 * gram[1:, 0])[0]
        change = np.r_[kg_m2, rest] - values[:, best]
        viscous_nm_s_rad, friction_nm, sin_nm, cos_nm = rest.tolist()
        sizes = Sizes(
            inertia_kg_m2=kg_m2,
            friction_nm=max(friction_nm, 0.01 * extents["torque_nm"]),
            viscous_nm_s_rad=viscous_nm_s_rad,
            gravity_sin_nm=sin_nm,
            gravity_cos_nm=cos_nm,
            carried_nm=carried_nm,
            **extents,
        )
        return sizes, float(change @ gram @ change)

    sizes = with_inertia(max(float(values[0, best]), float(least_kg_m2), _LEAST_KG_M2))[0]
    tried = (with_inertia(factor * sizes.inertia_kg_m2) for factor in _OTHER_INERTIAS)
    others = [other for other, worse in tried if worse < unexplained[best] and other.inertia_kg_m2 > least_kg_m2]
    return Start(sizes, float(_DELAYS_S[best]), others)


def _extents(logs: Sequence[Log], signals: Sequence[Signals]) -> dict[str, float]:
    low_rad, high_rad = (float(end([end(run.angle_rad) for run in signals])) for end in (np.min, np.max))
    return {
        "torque_nm": max(float(np.quantile(np.abs(run.smooth(run.torque_nm)), 0.99)) for run in signals) + 1e-6,
        "speed_rad_s": max(_SLOWEST_RAD_S, *(float(np.quantile(np.abs(run.speed_rad_s), 0.99)) for run in signals)),
        "frequency_hz": max(map(highest_frequency_hz, signals)),
        "centre_rad": (low_rad + high_rad) / 2,
        "travel_rad": max(high_rad - low_rad, 1e-3),
        "row_s": max(run.step_s for run in signals),
        "kp_nm_rad": max(float(log.commands.kp_nm_rad.max()) for log in logs),
    }


def highest_frequency_hz(run: Signals) -> float:
    """At which the shaft was both told to move, and did."""
    speeds_rad_s = np.array([run.cmd_rad_s, np.gradient(run.angle_rad, run.step_s)])
    frequencies_hz, powers = scipy.signal.welch(
        speeds_rad_s, 1 / run.step_s, nperseg=min(len(run), round(1 / run.step_s))
    )
    both = powers.min(axis=0)
    return float(frequencies_hz[both >= 1e-3 * both.max()].max())
