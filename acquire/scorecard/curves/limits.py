"""The torque-speed envelope with the runs inside it, and the winding's temperature through them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from acquire.backends.warming import longest_heatings, rises_k
from acquire.data.log import Log
from acquire.data.signals import even_signals
from acquire.identify.electrical.bins import binned
from acquire.model.actuator import Actuator
from acquire.model.envelope import Envelope, Warmth
from acquire.model.heat import ROOM_C
from acquire.plan.tape import Floats

_MOST_POINTS, _CELLS = 500, 40


def _points(x: Floats, y: Floats) -> dict[str, Floats]:
    every = 1 + len(x) // _MOST_POINTS
    return {"x": x[::every].round(3), "y": y[::every].round(4)}


def limit_curves(twin: Actuator, logs: Sequence[Log], cap_nm: float, limit_c: float | None) -> dict[str, Any]:
    if "kt" not in twin.by_name:
        return {}
    envelope = Envelope(twin, cap_nm)
    lasting = envelope.at_the_limit(limit_c - ROOM_C) if limit_c else None
    curves = {"measured": _visited(envelope, logs)}
    for name, warmth in {"twin": Warmth(), **({f"twin at {limit_c:.0f} °C": lasting[1]} if lasting else {})}.items():
        speeds_rad_s, torques_nm = envelope.curve(warmth)
        curves[name] = _points(speeds_rad_s[speeds_rad_s >= 0], torques_nm[speeds_rad_s >= 0])
    return {"envelope": curves} | ({"heating": _heating(twin, logs)} if lasting else {})


def _visited(envelope: Envelope, logs: Sequence[Log]) -> dict[str, Floats]:
    """One point in each small cell, while the motor drove its load."""
    speeds_rad_s, torques_nm = np.hstack(
        [(run.speed_rad_s, run.smooth(run.torque_nm)) for run in map(even_signals, logs)]
    )
    sizes = np.abs([speeds_rad_s, envelope.true_nm(torques_nm)])[:, speeds_rad_s * torques_nm >= 0]
    cells = np.round(_CELLS * sizes / (sizes.max(axis=1, keepdims=True) + 1e-12))
    x, y = sizes[:, np.unique(cells, axis=1, return_index=True)[1]]
    return {"x": x.round(3), "y": y.round(4)}


def _heating(twin: Actuator, logs: Sequence[Log]) -> dict[str, Any]:
    """From the cold start after which it got warmest."""
    courses = [(rises_k(twin.terms, heating)[0], heating) for heating in longest_heatings(logs).values()]
    rise_k, heating = max(courses, key=lambda course: course[0].max())
    bins = binned([log for log in logs if log.electrical and log.electrical.heating.since == heating.since])
    if not (sensed := np.isfinite(bins.winding_c)).any():
        return {"twin": _points(heating.ends_s, ROOM_C + rise_k)}
    room_c = bins.winding_c[sensed][0] - np.interp(bins.t_s[sensed][0], heating.ends_s, rise_k)
    return {
        "thermistor": _points(bins.t_s[sensed], bins.winding_c[sensed]),
        "twin": _points(heating.ends_s, room_c + rise_k),
    }
