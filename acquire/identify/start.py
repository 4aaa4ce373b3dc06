"""Where the fit starts: a regression of delayed torque on acceleration, friction and gravity."""

from collections.abc import Sequence

import numpy as np
import scipy

from acquire.data.log import Log
from acquire.identify.signals import Signals
from acquire.model.term import Sizes

_DELAYS_S = np.linspace(-0.025, 0.025, 21)
_FASTEST_DAMPING_RAD_S = 600.0  # With less inertia than kd over this, the loop would have rung.
_SLIDING_RAD_S = 0.02
_RIDGE = 1e-3  # Keeps alike columns, such as gravity's two over a short travel, from cancelling each other.


def inertia_from_gains(log: Log) -> float:
    """What a run's gains would damp critically. It is no measurement."""
    return float(log.commands.kd_nm_s_rad.max() ** 2 / (4 * log.commands.kp_nm_rad.max()))


def rough_sizes(logs: Sequence[Log], signals: Sequence[Signals]) -> tuple[Sizes, float]:
    """And the delay of the torque that suits the regression best."""
    gram, moments, powers = np.zeros((5, 5)), np.zeros((5, len(_DELAYS_S))), np.zeros(len(_DELAYS_S))
    carried_nm = float(np.mean([log.carried_nm for log in logs]))
    for log, run in zip(logs, signals, strict=True):
        speed_rad_s, torque_nm = run.speed_rad_s, run.smooth(run.torque_nm)
        rough = run.smooth(np.column_stack([np.sign(speed_rad_s), np.sin(run.angle_rad), np.cos(run.angle_rad)]))
        rough[:, 1:] *= log.carried_nm / carried_nm if carried_nm else 1.0
        columns = np.column_stack([run.accel_rad_s2, speed_rad_s, rough])
        # At rest, friction is whatever it needs to be.
        weights = run.sound * run.step_s * speed_rad_s**2 / (speed_rad_s**2 + (5 * _SLIDING_RAD_S) ** 2)
        t_s, weighted = np.arange(len(run)) * run.step_s, columns.T * weights
        gram += weighted @ columns
        for index, delay_s in enumerate(_DELAYS_S):
            delayed_nm = np.interp(t_s - delay_s, t_s, torque_nm)
            moments[:, index] += weighted @ delayed_nm
            powers[index] += weights @ delayed_nm**2
    values = np.linalg.lstsq(gram + _RIDGE * np.diag(np.diag(gram)), moments)[0]
    best = (1 - (values * moments).sum(axis=0) / np.maximum(powers, 1e-300)).argmin()
    inertia_kg_m2, viscous_nm_s_rad, friction_nm, sin_nm, cos_nm = values[:, best].tolist()
    most_nm = max(float(np.quantile(np.abs(run.smooth(run.torque_nm)), 0.99)) for run in signals) + 1e-6
    low_rad, high_rad = (float(end([end(run.angle_rad) for run in signals])) for end in (np.min, np.max))
    sizes = Sizes(
        inertia_kg_m2=max(inertia_kg_m2, *(log.commands.kd_nm_s_rad.max() / _FASTEST_DAMPING_RAD_S for log in logs)),
        friction_nm=max(friction_nm, 0.01 * most_nm),
        viscous_nm_s_rad=viscous_nm_s_rad,
        gravity_sin_nm=sin_nm,
        gravity_cos_nm=cos_nm,
        torque_nm=most_nm,
        speed_rad_s=max(_SLIDING_RAD_S, *(float(np.quantile(np.abs(run.speed_rad_s), 0.99)) for run in signals)),
        frequency_hz=max(map(highest_frequency_hz, signals)),
        centre_rad=(low_rad + high_rad) / 2,
        travel_rad=max(high_rad - low_rad, 1e-3),
        row_s=max(run.step_s for run in signals),
        carried_nm=carried_nm,
    )
    return sizes, float(_DELAYS_S[best])


def highest_frequency_hz(run: Signals) -> float:
    """At which the shaft was both told to move, and did."""
    speeds_rad_s = np.array([run.cmd_rad_s, np.gradient(run.angle_rad, run.step_s)])
    frequencies_hz, powers = scipy.signal.welch(
        speeds_rad_s, 1 / run.step_s, nperseg=min(len(run), round(1 / run.step_s))
    )
    both = powers.min(axis=0)
    return float(frequencies_hz[both >= 1e-3 * both.max()].max())
