"""Stretches from all through some logs, for work that needs every kind of their motion and not all of their rows."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from acquire.data.log import Log
from acquire.data.reading import FEWEST_ROWS
from acquire.model.commands import Commands
from acquire.plan.tape import Floats

_ENOUGH_S, _STRETCH_S = 45.0, 1.5
_SETTLING_S = 0.06  # At the start of each, the twin is led along and not scored.


def excerpts(logs: Sequence[Log]) -> list[Log]:
    """Logs that are short enough stay whole."""
    share = _ENOUGH_S / sum(log.duration_s for log in logs) if logs else 1.0
    if share > 0.7:
        return list(logs)
    shaking = max(logs, key=_turning_rad_s)  # A resonance shows for only a moment of it.
    return [log if log is shaking and log.duration_s < _ENOUGH_S / 3 else _excerpt(log, share) for log in logs]


def _turning_rad_s(log: Log) -> float:
    speeds_rad_s = log.setpoint_rad_s[log.scored]
    return float(np.linalg.norm(np.diff(speeds_rad_s)) * log.rate_hz / (np.linalg.norm(speeds_rad_s) + 1e-12))


def _setpoint_rad(log: Log) -> Floats:
    """With no position in a command, the setpoint goes on from the last that had one, or from the shaft's."""
    wanted_rad, wanted_rad_s = log.commands[:2]
    travelled_rad = np.r_[0.0, np.cumsum(np.nan_to_num(wanted_rad_s[:-1]) * np.diff(log.t_s) * log.clock_rate)]
    from_rad = np.where(np.isnan(wanted_rad) & ~log.powered, log.position_rad, wanted_rad)
    latest = np.maximum.accumulate(np.where(np.isfinite(from_rad), np.arange(len(from_rad)), 0))
    setpoint_rad: Floats = (from_rad - travelled_rad)[latest] + travelled_rad
    return setpoint_rad


def _excerpt(log: Log, share: float) -> Log:
    period_s = log.duration_s / max(1, round(share * log.duration_s / _STRETCH_S))
    into_s = (log.t_s - log.t_s[0] - (period_s - _STRETCH_S) / 2) % period_s
    rows = np.flatnonzero(into_s < _STRETCH_S)
    is_led = into_s[rows] < max(_SETTLING_S, 4 / log.rate_hz)
    if (log.scored[rows] & ~is_led).sum() < FEWEST_ROWS:
        return log
    spans_s = np.where(np.diff(rows) > 1, 1 / log.rate_hz, np.diff(log.t_s[rows]))
    return dataclasses.replace(
        log,
        t_s=np.cumsum(np.r_[0.0, spans_s]),
        position_rad=log.position_rad[rows],
        torque_nm=log.torque_nm[rows],
        commands=Commands(*(line[rows] for line in (_setpoint_rad(log), *log.commands[1:]))),
        powered=log.powered[rows],
        scored=log.scored[rows] & ~is_led,
        reset_rows=is_led if log.reset_rows is None else is_led | log.reset_rows[rows],
        pulled_nm=None if log.pulled_nm is None else log.pulled_nm[rows],
        temperature_c=None,
        electrical=None,
    )
