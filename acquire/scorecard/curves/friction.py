"""Friction against speed and load, and the ripple against the rotor's angle.

What is left of the torque once inertia and the bench's load are taken off is put into bins. The twin's replay is
treated just as the measurement is, so that whatever bends one curve bends the other too.
"""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import scipy

from acquire.backends.replay import Replayed, bench_load_nm, first_joint
from acquire.data.log import Log
from acquire.data.signals import even_signals
from acquire.model.actuator import Actuator
from acquire.model.plant import Plant
from acquire.plan.tape import Floats

_SLIDING_RAD_S = 0.02
_STEADY_SHARE = 0.7  # Of the sliding samples, those with the least acceleration are used.
_FEWEST_SAMPLES = 8  # In a bin.
_SLOW_SHARE = 0.8  # At the highest speeds, smoothing hides the ripple.
_SPEED_BINS, _LOAD_BINS, _MOST_ANGLE_BINS, _SAMPLES_PER_ANGLE = 20, 12, 400, 80


class _Samples(NamedTuple):
    speed_rad_s: Floats
    accel_rad_s2: Floats
    rotor_rad: Floats
    load_nm: Floats
    friction_nm: Floats


def friction_curves(twin: Actuator, logs: Mapping[str, Log], replays: Mapping[str, Replayed]) -> dict[str, Any]:
    """Each holds the `measured` and the `twin` curve, as x and y. Those that the runs cannot show are missing."""
    pairs = [(log, replays[name]) for name, log in logs.items() if log.has_torque and log.commands.kp_nm_rad.any()]
    pairs = [(log, twin_run) for log, twin_run in pairs if np.isfinite(twin_run.position_rad[log.scored]).all()]
    if not pairs:
        return {}
    replayed = [
        dataclasses.replace(log, position_rad=twin_run.position_rad, torque_nm=twin_run.torque_nm)
        for log, twin_run in pairs
    ]
    sides = {"measured": _steady(twin, [log for log, _ in pairs]), "twin": _steady(twin, replayed)}
    if min(len(side.speed_rad_s) for side in sides.values()) < _FEWEST_SAMPLES * _SPEED_BINS:
        return {}
    real = sides["measured"]
    sizes_rad_s = np.geomspace(_SLIDING_RAD_S, np.abs(real.speed_rad_s).max(), _SPEED_BINS)
    slow_rad_s = np.quantile(np.abs(real.speed_rad_s), _SLOW_SHARE)
    angle_bins = min(_MOST_ANGLE_BINS, len(real.rotor_rad) // _SAMPLES_PER_ANGLE + 2)
    found: dict[str, Any] = {"friction_by_speed": {}, "friction_by_load": {}, "ripple": {}}
    for whose, side in sides.items():
        by_speed = _binned(side.speed_rad_s, side.friction_nm, np.r_[-sizes_rad_s[::-1], sizes_rad_s])
        if not by_speed["x"]:
            return {}
        found["friction_by_speed"][whose] = by_speed
        load_nm, edges_nm = np.abs(side.load_nm), np.linspace(0, np.abs(real.load_nm).max() + 1e-9, _LOAD_BINS)
        found["friction_by_load"][whose] = _binned(load_nm, side.friction_nm * np.sign(side.speed_rad_s), edges_nm)
        slow = np.abs(side.speed_rad_s) <= slow_rad_s
        rest_nm = side.friction_nm - np.interp(side.speed_rad_s, by_speed["x"], by_speed["y"])
        edges_rad = np.linspace(real.rotor_rad.min(), real.rotor_rad.max() + 1e-9, angle_bins)
        found["ripple"][whose] = _binned(side.rotor_rad[slow], rest_nm[slow], edges_rad)
    return {name: curves for name, curves in found.items() if len(curves["measured"]["x"]) > 2}


def _steady(twin: Actuator, logs: list[Log]) -> _Samples:
    every = _Samples(*np.hstack([_sliding(twin, log) for log in logs]))
    accel_rad_s2 = np.abs(every.accel_rad_s2)
    most_rad_s2 = np.quantile(accel_rad_s2, _STEADY_SHARE) if len(accel_rad_s2) else 0.0
    return _Samples(*np.array(every)[:, accel_rad_s2 <= most_rad_s2])


def _sliding(twin: Actuator, log: Log) -> Floats:
    signals, joint = even_signals(log), first_joint(log)
    Plant(twin.terms, joint)  # It gives the joint its inertia.
    speed_rad_s, accel_rad_s2 = signals.speed_rad_s, signals.accel_rad_s2
    load_nm = signals.smooth(bench_load_nm(twin, log, signals.angle_rad))
    friction_nm = twin.torque_scale * signals.smooth(signals.torque_nm) + load_nm - joint.inertia_kg_m2 * accel_rad_s2
    rotor_rad = (signals.angle_rad / log.controller.output_per_rotor + math.pi) % math.tau - math.pi
    is_powered = np.interp(np.arange(len(signals)) * signals.step_s, *_stiffness(log)) > 0
    rows = signals.sound & is_powered & (np.abs(speed_rad_s) > _SLIDING_RAD_S)
    return np.array(_Samples(speed_rad_s, accel_rad_s2, rotor_rad, load_nm, friction_nm))[:, rows]


def _stiffness(log: Log) -> tuple[Floats, Floats]:
    t_s = log.t_s[log.scored]
    return t_s - t_s[0], log.commands.kp_nm_rad[log.scored]


def _binned(x: Floats, y: Floats, edges: Floats) -> dict[str, list[float]]:
    if not len(x):
        return {"x": [], "y": []}
    is_full = np.histogram(x, edges)[0] >= _FEWEST_SAMPLES
    means = scipy.stats.binned_statistic(x, [x, y], "mean", edges).statistic[:, is_full]
    return {axis: [float(f"{value:.5g}") for value in values] for axis, values in zip("xy", means, strict=True)}
