"""A scorecard's copy of its logs, so that an export can be fitted and scored at any time step without the evidence."""

import dataclasses
import io
import json
from collections.abc import Iterable
from typing import Any

import numpy as np

from acquire.data.log import Log
from acquire.model.actuator import Controller
from acquire.model.commands import Commands

_ARRAYS = ("t_s", "position_rad", "torque_nm", "commands", "powered", "scored", "reset_rows", "pulled_nm")
_SAVED_AS = {"reset_rows": "led", "setpoint_is_interpolated": "glides"}
_NOT_SAVED = ("controller", "temperature_c", "electrical", "rises_k")
_KEYS = {
    field.name: _SAVED_AS.get(field.name, field.name)
    for field in dataclasses.fields(Log)
    if field.name not in _NOT_SAVED
}


def packed(logs: Iterable[Log]) -> bytes:
    arrays: dict[str, Any] = {}
    facts = []
    for number, log in enumerate(logs):
        facts.append({key: getattr(log, name) for name, key in _KEYS.items() if name not in _ARRAYS})
        for name in (name for name in _ARRAYS if getattr(log, name) is not None):
            arrays[f"{number}.{_KEYS[name]}"] = np.array(getattr(log, name))
    file = io.BytesIO()
    np.savez_compressed(file, allow_pickle=False, facts=json.dumps(facts), **arrays)
    return file.getvalue()


def unpacked(content: bytes, controller: Controller) -> list[Log]:
    logs = []
    with np.load(io.BytesIO(content)) as saved:
        for number, facts in enumerate(json.loads(saved["facts"].item())):
            fields = {name: facts[key] for name, key in _KEYS.items() if key in facts}
            fields |= {name: saved.get(f"{number}.{_KEYS[name]}") for name in _ARRAYS}
            logs.append(Log(controller=controller, commands=Commands(*fields.pop("commands")), **fields))
    return logs
