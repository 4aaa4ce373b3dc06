"""What the residual has learned, against the angle, the speed and the load."""

from typing import Any

import numpy as np

from acquire.model.actuator import Actuator
from acquire.model.maps import table_of
from acquire.model.terms.residual import Residual
from acquire.model.terms.residual_load import BROAD, FINE, ResidualLoad
from acquire.plan.tape import Floats


def _curve(x: Floats, y: Floats | list[float]) -> dict[str, list[float]]:
    return {axis: [float(f"{value:.4g}") for value in values] for axis, values in zip("xy", (x, y), strict=True)}


def learned_curves(twin: Actuator) -> dict[str, Any]:
    """Over the ranges of the training runs."""
    found: dict[str, Any] = {}
    if isinstance(friction := twin.by_name.get(Residual.name), Residual):
        by_angle_nm, by_speed_nm, by_load_nm = (table[:-1] for table in friction.tables_nm)
        angles_rad = np.linspace(friction.low_rad, friction.high_rad, len(by_angle_nm) - 1)
        speeds_rad_s = friction.top_rad_s * np.linspace(0, 1, len(by_speed_nm)) ** 2
        found["learned_by_angle"] = {"friction": _curve(angles_rad, by_angle_nm[1:])}
        found["learned_by_speed"] = {"friction": _curve(speeds_rad_s, by_speed_nm)}
        found["learned_by_load"] = {"friction": _curve(np.linspace(0, friction.top_nm, len(by_load_nm)), by_load_nm)}
    if isinstance(load := twin.by_name.get(ResidualLoad.name), ResidualLoad):
        fine_rad, broad_rad = (np.linspace(load.low_rad, load.high_rad, count) for count in (FINE, BROAD))
        broad_nm = np.interp(fine_rad, broad_rad, table_of(load.broad_pull_nm, BROAD)[1:-1])
        pull = _curve(fine_rad, broad_nm + table_of(load.fine_pull_nm, FINE)[1:-1])
        found["learned_by_angle"] = found.get("learned_by_angle", {}) | {"pull": pull}
        found["learned_inertia"] = {"inertia": _curve(broad_rad, table_of(load.inertia_kg_m2, BROAD)[1:-1])}
    return found
