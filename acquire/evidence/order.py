"""Which of two commands came first, though the wall clock may have been set between them."""

import contextlib
import datetime
import math
import re
from collections.abc import Iterable
from pathlib import Path

from acquire.clock import steady_s
from acquire.evidence.record import Record

_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")
_PLANNED = re.compile(rb'\n "planned": "([^"]+)"')
_NOT_BEFORE = re.compile(rb'\n  "not_before_wall": ([\d.]+)')
_HEAD_BYTES = 32_768
_STEP_S = 0.001


def order_record(folders: Iterable[Path]) -> Record:
    """The time since boot orders the commands of one boot. The evidence that is already there orders the rest."""
    seen = [wall for folder in folders for path in folder.glob("*.json") for wall in _walls(path)]
    boot_id = None
    with contextlib.suppress(OSError):
        boot_id = _BOOT_ID.read_text().strip()
    return {"boot_id": boot_id, "since_boot_s": steady_s(), "not_before_wall": max(seen) + _STEP_S if seen else None}


def _walls(path: Path) -> list[float]:
    """Searched for and not parsed, since a folder may hold thousands and the operator is waiting."""
    with contextlib.suppress(OSError, ValueError):
        if path.is_file():
            with path.open("rb") as file:
                head = file.read(_HEAD_BYTES)
            planned = [seconds(time.decode()) for time in _PLANNED.findall(head)]
            return [*planned, *map(float, _NOT_BEFORE.findall(head))] if b'"command_id"' in head else []
    return []


def seconds(iso_time: str | None) -> float:
    return datetime.datetime.fromisoformat(iso_time).timestamp() if iso_time else math.inf


def ordered_walls(records: list[Record]) -> list[float]:
    """When each one's command began, moved on as far as is needed to follow those known to be earlier."""
    orders = [record.get("order", {}) for record in records]
    walls = [
        max(seconds(record.get("planned")), order.get("not_before_wall") or 0.0)
        for record, order in zip(records, orders, strict=True)
    ]
    latest: dict[str, tuple[float, float]] = {}
    booted = sorted((order["since_boot_s"], index) for index, order in enumerate(orders) if order.get("boot_id"))
    for since_boot_s, index in booted:
        before_s, before_wall = latest.get(orders[index]["boot_id"], (-math.inf, -math.inf))
        walls[index] = max(walls[index], before_wall + (_STEP_S if since_boot_s > before_s else 0.0))
        latest[orders[index]["boot_id"]] = since_boot_s, walls[index]
    return walls


def doubt(older: Record, newer: Record) -> str:
    """What to say if their times alone do not bear out this order."""
    older_wall, newer_wall = seconds(older["planned"]), seconds(newer["planned"])
    first, second = older.get("order", {}), newer.get("order", {})
    same_boot = bool(first.get("boot_id")) and first["boot_id"] == second.get("boot_id")
    followed = (second.get("not_before_wall") or 0.0) > older_wall
    if same_boot or followed:
        return "the clock was set back between them" if newer_wall < older_wall else ""
    if newer_wall < older_wall or (second and newer_wall - second["since_boot_s"] < older_wall and first):
        return "which is newer is ambiguous: the clock was set, or two hosts made them. Check it"
    return ""
