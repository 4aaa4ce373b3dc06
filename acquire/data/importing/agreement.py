"""Whether a log's channels agree with each other. Where they do not, one has a wrong sign, unit or scale."""

import math
from pathlib import Path

import numpy as np

from acquire.data.reading import Reading
from acquire.errors import BadInput
from acquire.plan.tape import Floats

_WINDOW_S = 0.08  # Longer than a velocity filter's lag, and than the tick of a coarse clock.
_ALIKE = 0.9  # A correlation.
_MOST_VELOCITY_FACTOR, _MOST_COMMAND_FACTOR = 1.25, 5.0
_LEAST_WORK_SHARE = 0.2
_UNIT_FACTORS = np.array([math.tau, math.degrees(1.0), 360.0])


def check_agreement(reading: Reading, path: Path) -> None:
    channels = reading.channels
    t_s, position_rad = channels["t_s"], channels["position_rad"]
    edges_s = np.arange(0.0, t_s[-1], max(_WINDOW_S, 2 * t_s[-1] / len(t_s)))
    moves_rad = np.diff(np.interp(edges_s, t_s, position_rad))

    def sums(values: Floats) -> Floats:
        """Over the time of each window."""
        is_given = np.isfinite(values)
        values = np.interp(t_s, t_s[is_given], values[is_given]) if is_given.any() else np.zeros(len(t_s))
        areas = np.diff(t_s) * (values[1:] + values[:-1]) / 2
        totals: Floats = np.interp(edges_s, t_s, np.append(0.0, np.cumsum(areas)))
        return np.diff(totals)

    if "velocity_rad_s" in channels:
        speeds_rad_s = np.nan_to_num(np.abs(channels["velocity_rad_s"]))
        is_abrupt = np.abs(np.diff(channels["velocity_rad_s"], prepend=np.nan)) > speeds_rad_s.max() / 3
        is_resolved = sums(is_abrupt * 1.0) == 0  # The rows' speeds say little of a move that is over in a few.
        factor = _factor(sums(channels["velocity_rad_s"]) * is_resolved, moves_rad * is_resolved)
        if factor and not 1 / _MOST_VELOCITY_FACTOR < factor < _MOST_VELOCITY_FACTOR:
            raise BadInput(
                f"{path}: its velocity is {factor:.3g} times the slope of its position. Check the sign and the unit of "
                "both, the unit of the time, and that both are of the joint and not of the rotor."
            )
    if "cmd_position_rad" in channels:
        is_sent = np.isfinite(channels["cmd_position_rad"]) & channels.get("powered", True)
        wanted_rad, reached_rad = channels["cmd_position_rad"][is_sent], position_rad[is_sent]
        _check_command(_factor(reached_rad - reached_rad.mean(), wanted_rad - wanted_rad.mean()), reading, path)
    if "torque_nm" in channels:
        works = sums(channels["torque_nm"]) * moves_rad
        if works.sum() < -_LEAST_WORK_SHARE * np.abs(works).sum():
            reading.doubts.append(
                "Its torque takes energy out of the shaft: the torque's sign is reversed, or something else drove it."
            )


def _factor(values: Floats, others: Floats) -> float | None:
    """How many times the others they are, if they go together."""
    sizes = np.linalg.norm(values), np.linalg.norm(others)
    if not all(sizes) or abs(values @ others) < _ALIKE * sizes[0] * sizes[1]:
        return None
    return float(np.copysign(sizes[0] / sizes[1], values @ others))


def _check_command(factor: float | None, reading: Reading, path: Path) -> None:
    """Above its resonance a shaft does go against its command, and a blocked one hardly moves."""
    if not factor or 1 / _MOST_COMMAND_FACTOR < factor < _MOST_COMMAND_FACTOR:
        return
    if abs(factor + 1) < 0.25:
        raise BadInput(f"{path}: its position goes against its command, so one of them has the wrong sign. Reverse it.")
    words = f"position moves {factor:.3g} times as far as its command. Check the sign and the unit of each"
    if abs(factor) > _MOST_COMMAND_FACTOR or np.isclose(factor * _UNIT_FACTORS, 1.0, atol=0.1).any():
        raise BadInput(f"{path}: its {words}.")
    reading.doubts.append(f"Its {words}, unless the shaft was blocked, or shaken faster than it can follow.")
