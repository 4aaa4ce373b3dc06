"""The controller of a foreign log: from the flags, from a board's dump, or regressed from the torque it asked for."""

import contextlib
import math
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from acquire.data.import_flags import ImportFlags
from acquire.data.reading import Reading
from acquire.errors import BadInput
from acquire.evidence.record import Record
from acquire.model.controllers.settings import torque_constant_nm_a
from acquire.plan.options import one_each
from acquire.plan.tape import Floats
from acquire.plan.textfile import read_lines

_GAINS = ("servo.pid_position.kp", "servo.pid_position.kd")
_RATIOS = ("motor_position.rotor_to_output_ratio", "motor.unwrapped_position_scale")
_MOST_UNEXPLAINED = 0.15  # Of the torque's RMS.
_MOST_APART = 0.2
_TRIFLING_S = 0.002  # Of kd over kp.
_FEWEST_AT_THE_CAP = 3
_PLAINLY_BETTER = 0.7
_LONGEST_DELAY_S, _MOST_DELAY_ROWS = 0.03, 30
_ASK = "Give --kp-nm-rad and --kd-nm-s-rad at the joint, or a moteus board's dump with --config."


class Dump(NamedTuple):
    """At the board's output."""

    kp_nm_rad: float
    kd_nm_s_rad: float
    ki_nm_rad_s: float
    ilimit_nm: float
    cap_nm: float | None
    output_per_rotor: float


def read_dump(path: Path) -> Dump:
    settings = {}
    for line in read_lines(path):
        with contextlib.suppress(ValueError):
            key, value = line.strip().removeprefix("conf set ").split()
            settings[key] = float(value)
    kp, kd = (settings.get(key, math.nan) for key in _GAINS)
    ratio = abs(next((settings[key] for key in _RATIOS if key in settings), 1.0))
    if not (0 < kp < math.inf and 0 <= kd < math.inf and 0 < ratio < math.inf):
        raise BadInput(f"{path} lacks {' or '.join(_GAINS)}. Give what moteus_tool --dump-config prints.")
    cap_nm = settings.get("servo.max_current_A", 0.0) * torque_constant_nm_a(settings) / ratio
    ki, ilimit_nm = (float(np.nan_to_num(settings.get(f"servo.pid_position.{key}", 0))) for key in ("ki", "ilimit"))
    return Dump(kp / math.tau, kd / math.tau, ki / math.tau, ilimit_nm, cap_nm if cap_nm > 0 else None, ratio)


class Stated(NamedTuple):
    """By the flags, for one motor."""

    kp_nm_rad: float | None
    kd_nm_s_rad: float | None
    cap_nm: float | None


def stated_laws(flags: ImportFlags, motors: int) -> list[Stated]:
    columns = (one_each(name, getattr(flags, name), motors, "motors") for name in Stated._fields)
    return [Stated(*figures) for figures in zip(*columns, strict=True)]


def controller_of(reading: Reading, path: Path, flags: Stated, dump: Dump | None) -> Record | None:
    """With no command there is no replay, and so no need of one."""
    if "cmd_position_rad" not in reading.channels:
        reading.assumptions.append("No command was logged, so it cannot be replayed.")
        return None
    if reading.voltage_law:
        return {"law": "voltage_p", "basis": "file", **reading.voltage_law}
    regressed, seen_cap_nm = _regressed(reading), _seen_cap_nm(reading)
    if not regressed and (lack := _lack_of_a_law(reading, is_told=bool(flags.kp_nm_rad or dump))):
        reading.assumptions.append(f"{lack}, so it cannot be replayed.")
        return None
    if flags.kp_nm_rad and flags.kd_nm_s_rad is not None:
        basis, gains = "flags", (flags.kp_nm_rad, flags.kd_nm_s_rad)
    elif dump:
        basis, gains = "dump", (dump.kp_nm_rad, dump.kd_nm_s_rad)
    elif regressed:
        basis, gains = "regressed", regressed
        reading.assumptions.append(f"The gains are regressed from the control torque: {_in_words(*gains)}.")
    else:
        has_torque = "control_torque_nm" in reading.channels
        cause = (
            "its control torque follows no PD law" if has_torque else "it has no control torque to regress them from"
        )
        raise BadInput(f"{path} cannot be replayed: it does not say its gains, and {cause}. {_ASK}")
    if regressed and not np.allclose(gains, regressed, _MOST_APART, _TRIFLING_S * regressed[0]):
        raise BadInput(
            f"{path}: its control torque follows {_in_words(*regressed)}, and not the {_in_words(*gains)} from the "
            f"{basis}. Check their units and any scales that were sent, or leave them out."
        )
    most_nm = np.nanmax(np.abs(reading.channels.get("control_torque_nm", 0.0)))
    if flags.cap_nm and most_nm > (1 + _MOST_APART) * flags.cap_nm:
        raise BadInput(
            f"{path}: its control torque reaches {most_nm:.3g} N·m, which is over --cap-nm. Check that flag."
        )
    caps_nm = [limit for limit in (flags.cap_nm or seen_cap_nm, dump and not flags.cap_nm and dump.cap_nm) if limit]
    if not flags.cap_nm:
        words = f"The torque cap is taken to be {min(caps_nm):.4g} N·m." if caps_nm else "The torque has no cap."
        reading.assumptions.append(words)
    if "cmd_velocity_rad_s" not in reading.channels:
        reading.assumptions.append("No commanded velocity was logged, so it is 0.")
    integrator = {"ki_nm_rad_s": dump.ki_nm_rad_s, "ilimit_nm": dump.ilimit_nm} if dump else {}
    law = {"law": "pd", "basis": basis, "kp_nm_rad": gains[0], "kd_nm_s_rad": gains[1]}
    return law | {"cap_nm": min(caps_nm, default=None)} | integrator


def _lack_of_a_law(reading: Reading, *, is_told: bool) -> str | None:
    """For a log whose gains cannot be regressed, but whose torques are still of use."""
    channels = reading.channels.keys()
    if "torque_nm" not in channels:
        return None
    if not (reading.rests_unless_told or "cmd_velocity_rad_s" in channels):
        return "The setpoint's velocity was not logged (--command-velocity-column names it)"
    if not is_told and "control_torque_nm" in channels:
        return "The control torque follows no PD law (--kp-nm-rad and --kd-nm-s-rad give one)"
    return None


def _in_words(kp_nm_rad: float, kd_nm_s_rad: float) -> str:
    return f"kp {kp_nm_rad:.4g} N·m/rad and kd {kd_nm_s_rad:.4g} N·m·s/rad"


def _seen_cap_nm(reading: Reading) -> float | None:
    asked_nm = np.abs(np.nan_to_num(reading.channels.get("control_torque_nm", np.zeros(1))))
    most_nm = float(asked_nm.max())
    return most_nm if most_nm and np.sum(asked_nm == most_nm) >= _FEWEST_AT_THE_CAP else None


def _regressed(reading: Reading) -> tuple[float, float] | None:
    """The loop may have had its commands some rows late, and a quieter speed than the one that was logged."""
    channels, t_s = reading.channels, reading.channels["t_s"]
    if "control_torque_nm" not in channels:
        return None
    speeds_rad_s = [channels[name] for name in ("velocity_rad_s",) if name in channels]
    speeds_rad_s.append(np.gradient(channels["position_rad"], t_s))
    free = np.abs(channels["control_torque_nm"]) < (_seen_cap_nm(reading) or math.inf)
    rows = np.flatnonzero(free & channels.get("powered", True))
    rows, best = rows[:: 1 + len(rows) // 50_000], (_MOST_UNEXPLAINED, 0.0, 0.0)
    for late in range(1 + min(_MOST_DELAY_ROWS, round(_LONGEST_DELAY_S * len(t_s) / t_s[-1]))):
        for speed_rad_s in speeds_rad_s:
            found = _law_of(channels, speed_rad_s, rows[rows >= late], late)
            best = found if found[0] < (_PLAINLY_BETTER if best[1] else 1.0) * best[0] and found[1] > 0 else best
    return (best[1], max(0.0, best[2])) if best[1] else None


def _law_of(
    channels: dict[str, Floats], speed_rad_s: Floats, rows: NDArray[np.intp], late: int
) -> tuple[float, float, float]:
    """The share of the torque's RMS that is left unexplained, and the gains."""
    wanted_rad, wanted_rad_s, feedforward_nm = (
        channels[name][rows - late] if name in channels else 0.0
        for name in ("cmd_position_rad", "cmd_velocity_rad_s", "cmd_feedforward_nm")
    )
    asked_nm = channels["control_torque_nm"][rows] - np.nan_to_num(feedforward_nm)
    errors = np.column_stack([wanted_rad - channels["position_rad"][rows], wanted_rad_s - speed_rad_s[rows]])
    known = np.isfinite(errors).all(axis=1)
    (kp, kd), unexplained, *_ = np.linalg.lstsq(errors[known], asked_nm[known])
    return math.sqrt(unexplained[0] / np.sum(asked_nm[known] ** 2)) if len(unexplained) else 1.0, float(kp), float(kd)
