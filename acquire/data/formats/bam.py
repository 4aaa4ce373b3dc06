"""The JSON of Rhoban's BAM, raw or processed: a servo with a voltage-mode P controller swings a known mass."""

import array
import json
import math
import re
from pathlib import Path
from typing import Any

import numpy as np

from acquire.data.formats import tview
from acquire.data.import_flags import ImportFlags
from acquire.data.reading import Reading, check_rows
from acquire.errors import BadInput
from acquire.plan.textfile import decoded, read_text

_FIELDS = {
    "timestamp": "t_s",
    "position": "position_rad",
    "goal_position": "cmd_position_rad",
    "torque_enable": "powered",
    "speed": "velocity_rad_s",
    "input_volts": "voltage_v",
    "temp": "temperature_c",
}
_REQUIRED = ("position", "goal_position")
# As BAM's authors give them: the duty for one rad of error at a kp of 1, the most duty, and their usual supply.
_MOTORS = {
    "xl330": (4096 / math.tau / (256 * 885), 1.0, None),
    "xl320": (0.05048, 1.0, 7.5),
    "mx64": (0.158, 0.9625, 15.0),
    "mx106": (0.158, 0.9625, 15.0),
    "sts3215": (0.166, 0.97, 7.4),
}
_MOST_APART = 0.15  # Of the supply. It sags under load, but not by this much for most of a log.
_LEAST_V, _MOST_V = 3.0, 60.0


def recognises(start: bytes) -> bool:
    return decoded(start).lstrip().startswith("{") and not tview.recognises(start)


def read(path: Path, flags: ImportFlags) -> list[Reading]:
    top, columns = _parsed(path)
    if flags.kp_nm_rad or flags.cap_nm or flags.config:
        raise BadInput(f"{path} is a BAM log, and has its own kp. Leave out the gains, --cap-nm and --config.")
    channels = {_FIELDS[name]: values for name, values in columns.items() if np.isfinite(values).any()}
    if "t_s" not in channels:
        channels["t_s"] = np.arange(len(channels["position_rad"])) * _number(top, "dt", path)
    if "powered" in channels:
        channels["powered"] = ~(channels["powered"] <= 0.5)
    reading = Reading("bam", channels)
    reading.voltage_law = _voltage_law(top, path, flags, reading)
    arm_key = next((key for key in ("arm_mass", "arm-mass") if key in top), None)
    arm_mass_kg = _number(top, arm_key, path, may_be_zero=True) if arm_key else 0.0
    mass_kg, arm_m = (_number(top, key, path, may_be_zero=True) for key in ("mass", "length"))
    reading.load = {"mass_kg": mass_kg, "arm_m": arm_m, "arm_mass_kg": arm_mass_kg}
    reading.assumptions.append("The arm is an even rod." if arm_key else "The arm's own mass is not given, and is 0.")
    return [reading]


def _parsed(path: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    """The fields at the top, and those of the entries. Entries are taken as they come, to spare the memory."""
    values = array.array("d")

    def take(fields: dict[str, Any]) -> dict[str, Any] | None:
        if "position" not in fields or "entries" in fields:
            return fields
        values.extend([math.nan if (value := fields.get(name)) is None else value for name in _FIELDS])
        check_rows(path, len(values) // len(_FIELDS))
        return None

    try:
        top = json.loads(read_text(path), object_hook=take)
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{path} is not valid JSON: {error}. Restore it from a copy.") from error
    except (TypeError, OverflowError) as error:
        raise BadInput(f"{path}: entry {len(values) // len(_FIELDS) + 1} has a field that is no number.") from error
    if isinstance(top, dict) and "json_sha256" in top:
        raise BadInput(f"{path} is acquire's own evidence, and needs no import. Give its folder to acquire scorecard.")
    columns = dict(zip(_FIELDS, np.reshape(values, (-1, len(_FIELDS))).T, strict=True))
    if not (
        isinstance(top, dict) and "entries" in top and all(np.isfinite(columns[field]).any() for field in _REQUIRED)
    ):
        raise BadInput(f"{path} is not a BAM log: it has no entries with a position and a goal_position.")
    return top, columns


def _number(top: dict[str, Any], key: str, path: Path, *, may_be_zero: bool = False) -> float:
    value = top.get(key)
    if isinstance(value, int | float) and (0 < value < 1e9 or (may_be_zero and value == 0)):
        return float(value)
    raise BadInput(f"{path} has no {key} that is a positive number. Add it at the top of the file.")


def _voltage_law(top: dict[str, Any], path: Path, flags: ImportFlags, reading: Reading) -> dict[str, float]:
    motor = str(top.get("motor", "")).lower()
    gain, most_duty, usual_v = next(
        (law for name, law in _MOTORS.items() if name in re.sub(r"[-\s]", "", motor).split("_")), (None, 1.0, None)
    )
    if not (gain := flags.duty_per_rad or gain):
        raise BadInput(
            f"{path} is of the motor {motor!r}, and only the control laws of {', '.join(_MOTORS)} are known. "
            "If it is a voltage-mode P controller too, give --duty-per-rad."
        )
    supply_v = usual_v if usual_v and "vin" not in top else _number(top, "vin", path)
    logged_v = float(np.nanmedian(reading.channels.get("voltage_v", 0.0)))
    if _LEAST_V < logged_v < _MOST_V and abs(logged_v - supply_v) > _MOST_APART * supply_v:
        reading.doubts.append(f"Its vin is {supply_v:g} V, but the servo logged {logged_v:.3g} V, and that is used.")
        supply_v = logged_v
    reading.assumptions.append(
        f"The duty is kp × {gain:.4g} for each rad of error, up to {most_duty:g}, of {supply_v:g} V."
    )
    return {"duty_per_rad": gain * _number(top, "kp", path), "supply_v": supply_v, "most_duty": most_duty}
