"""A scorecard's copy of its logs, so that an export can be fitted and scored at any time step without the evidence."""

import dataclasses
import io
import json
from collections.abc import Iterable
from typing import Any

import numpy as np

from acquire.logs.log import Log
from acquire.model.actuator import Controller
from acquire.model.commands import Commands

_ARRAYS = ("t_s", "position_rad", "torque_nm", "commands", "powered", "scored", "led", "pulled_nm")
_NOT_SAVED = ("controller", "temperature_c")


def packed(logs: Iterable[Log]) -> bytes:
    arrays: dict[str, Any] = {}
    facts = []
    for number, log in enumerate(logs):
        fields = {each.name: getattr(log, each.name) for each in dataclasses.fields(log) if each.name not in _NOT_SAVED}
        arrays |= {f"{number}.{name}": np.array(fields[name]) for name in _ARRAYS if fields[name] is not None}
        facts.append({name: value for name, value in fields.items() if name not in _ARRAYS})
    file = io.BytesIO()
    np.savez_compressed(file, allow_pickle=False, facts=json.dumps(facts), **arrays)
    return file.getvalue()


def unpacked(content: bytes, controller: Controller) -> list[Log]:
    logs = []
    with np.load(io.BytesIO(content)) as saved:
        for number, facts in enumerate(json.loads(saved["facts"].item())):
            arrays = {name: saved.get(f"{number}.{name}") for name in _ARRAYS}
            facts |= arrays | {"commands": Commands(*arrays["commands"])}
            logs.append(Log(controller=controller, **facts))
    return logs
