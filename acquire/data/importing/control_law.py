"""The controller of a foreign log: from the flags, from a board's dump, or regressed from the torque it asked for."""

import contextlib
import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from acquire.data.import_flags import ImportFlags
from acquire.data.reading import Reading
from acquire.errors import BadInput
from acquire.evidence.record import Record
from acquire.model.controllers.settings import torque_constant_nm_a
from acquire.plan.textfile import read_lines

_GAINS = ("servo.pid_position.kp", "servo.pid_position.kd")
_RATIOS = ("motor_position.rotor_to_output_ratio", "motor.unwrapped_position_scale")
_MOST_UNEXPLAINED = 0.15  # Of the torque's RMS.
_MOST_APART = 0.2
_TRIFLING_S = 0.002  # Of kd over kp.
_FEWEST_AT_THE_CAP = 3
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


def controller_of(reading: Reading, path: Path, flags: ImportFlags, dump: Dump | None) -> Record | None:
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
        cause = "it does not say its gains, and lacks the velocity or the control torque to regress them from"
        raise BadInput(f"{path} cannot be replayed: {cause}. {_ASK}")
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
    if not is_told and {"control_torque_nm", "velocity_rad_s"} <= channels:
        return "The control torque follows no PD law (--kp-nm-rad and --kd-nm-s-rad give one)"
    return None


def _in_words(kp_nm_rad: float, kd_nm_s_rad: float) -> str:
    return f"kp {kp_nm_rad:.4g} N·m/rad and kd {kd_nm_s_rad:.4g} N·m·s/rad"


def _seen_cap_nm(reading: Reading) -> float | None:
    asked_nm = np.abs(np.nan_to_num(reading.channels.get("control_torque_nm", np.zeros(1))))
    most_nm = float(asked_nm.max())
    return most_nm if most_nm and np.sum(asked_nm == most_nm) >= _FEWEST_AT_THE_CAP else None


def _regressed(reading: Reading) -> tuple[float, float] | None:
    channels = reading.channels
    if not {"control_torque_nm", "velocity_rad_s"} <= channels.keys():
        return None
    asked_nm = channels["control_torque_nm"] - np.nan_to_num(channels.get("cmd_feedforward_nm", 0.0))
    errors = np.column_stack(
        [
            channels["cmd_position_rad"] - channels["position_rad"],
            channels.get("cmd_velocity_rad_s", 0.0) - channels["velocity_rad_s"],
        ]
    )
    free = np.abs(channels["control_torque_nm"]) < (_seen_cap_nm(reading) or math.inf)
    rows = free & np.isfinite(errors).all(axis=1) & channels.get("powered", True)
    (kp, kd), unexplained, *_ = np.linalg.lstsq(errors[rows], asked_nm[rows])
    is_explained = len(unexplained) and unexplained[0] < _MOST_UNEXPLAINED**2 * np.sum(asked_nm[rows] ** 2)
    return (float(kp), max(0.0, float(kd))) if is_explained and kp > 0 else None
