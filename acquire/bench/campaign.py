"""Campaign files: a list of stations, kinds and options, all validated before anything moves."""

import dataclasses
import functools
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from annotated_types import Gt

from acquire.bench.flags import StepFlags, options_of, take
from acquire.bench.groups import group_step
from acquire.bench.steps import Step, check_count, find_kind
from acquire.errors import BadInput
from acquire.evidence import naming
from acquire.plan.options import user_path, validate_options
from acquire.plan.rack import Rack
from acquire.plan.station_file import load_station
from acquire.plan.textfile import read_toml, suggest
from acquire.session.checks.heat import HEAT_HEADROOM_C
from acquire.shipped import shipped

_COOL_BELOW_LIMIT_C = 15.0


@dataclasses.dataclass(frozen=True, kw_only=True)
class _Conditions:
    cool_to_c: Annotated[float | None, Gt(0)] = None
    only_with: Literal["pendulum"] | None = None


def find_campaign(given: Path, rack: Rack) -> Path:
    """A path, or the name of a file in the rack's `campaigns` folder or in ours."""
    for folder in (Path(), rack.folder / "campaigns", shipped("stations") / "campaigns"):
        for path in (folder / given, folder / f"{given}.toml"):
            if path.is_file():
                return path
    raise BadInput(f"There is no campaign {given}, here or in {rack.folder / 'campaigns'}. Check the path.")


def campaign_steps(
    path: Path, rack: Rack, can_ids: Sequence[int], others: Mapping[str, Sequence[int]] | None = None
) -> list[Step]:
    """Keys at the top of the file are defaults for every step. `can_ids` and `others` serve those that name none."""
    defaults = read_toml(path)
    tables = defaults.pop("step", None)
    shared = {*options_of(StepFlags, _Conditions)} - {"name"}
    for key in defaults.keys() - shared:
        raise BadInput(f"{path}: unknown key {key} at the top. {suggest(key, [*shared, 'step'])}")
    if not tables or not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise BadInput(f'{path} has no steps. Add some: [[step]], then kind = "sine" and can_id = 14.')
    typed = f"--can-id {','.join(map(str, can_ids))}"
    if len(set(can_ids)) < len(can_ids):
        raise BadInput(f"{typed} names a station twice. Name each once.")
    named = ["can_id" in defaults | table for table in tables]
    if can_ids and all(named):
        raise BadInput(f"{typed}: every step of {path} names its own station. Leave the flag out.")
    for key in (key for key, ids in (others or {}).items() if ids and key in defaults):
        raise BadInput(f"--{key}: {path} has its own {key} at the top. Leave the flag out, or the key.")
    defaults = {"can_id": list(can_ids)} | {key: list(ids) for key, ids in (others or {}).items() if ids} | defaults
    check_count(sum(_fewest_runs(defaults | table) for table in tables))
    steps: list[Step] = []
    began = time.time()
    problems: dict[str, list[str]] = {}
    for number, table in enumerate(tables, 1):
        try:
            campaign = {"name": path.stem, "began": began, "step": number}
            steps += _steps(path, campaign, _with_defaults(table, defaults), rack)
        except BadInput as error:
            problems.setdefault(str(error), []).append(str(number))
        check_count(sum(len(step.runs) for step in steps))
    if problems:
        raise BadInput("\n".join(f"{path}, step {', '.join(where)}: {what}" for what, where in problems.items()))
    if not steps:
        raise BadInput(f"{path} has no step for these stations: each is only_with something that they lack.")
    if not any(named):  # Each motor is done before the next begins, so that it stays warm.
        steps.sort(key=lambda step: can_ids.index(step.station.can_id))
    axes = (axis for step in steps for axis in step.axes if axis is step or axis.name_was_given)
    names = [files.name for axis in axes for files in naming.suffixed(path, axis.stem, list(axis.runs))]
    for name in (name for name in names if names.count(name) > 1):
        raise BadInput(f"{path}: two runs would be called {name}. Give each step its own name and stations.")
    return steps


def _with_defaults(table: Mapping[str, Any], defaults: Mapping[str, Any]) -> dict[str, Any]:
    """A step may move stations that the others hold, and an empty list undoes a default."""
    merged = {**defaults, **table}
    if "hold" not in table and all(isinstance(it, list) for it in (table.get("also"), defaults.get("hold"))):
        merged["hold"] = [can_id for can_id in defaults["hold"] if can_id not in table["also"]]
    return {key: value for key, value in merged.items() if not (key in ("hold", "also") and value == [])}


def _fewest_runs(table: Mapping[str, Any]) -> int:
    """Known before any tape is built. A value that is no count is refused later, by its step."""
    can_ids, repeat = table.get("can_id"), table.get("repeat")
    return (len(can_ids) if isinstance(can_ids, list) else 1) * (
        repeat if isinstance(repeat, int) and repeat > 0 else 1
    )


def _steps(path: Path, campaign: dict[str, Any], table: Mapping[str, Any], rack: Rack) -> list[Step]:
    """One for each station that the table names."""
    if not isinstance(table.get("kind"), str):
        raise BadInput('it needs a kind, as in kind = "sine".')
    kind = find_kind(table["kind"])
    if not kind.moves:
        raise BadInput(f"{kind.name} moves no motor. To film a campaign, give it --camera.")
    given = {key: value for key, value in table.items() if key not in ("kind", *options_of(_Conditions))}
    conditions = take(_Conditions, table)
    for name, option in kind.options.items():
        if option.type is Path and isinstance(given.get(name), str):
            given[name] = path.parent / user_path(given[name])
    can_ids = table["can_id"] if isinstance(table["can_id"], list) else [table["can_id"]]
    steps = []
    for can_id in can_ids or [None]:
        station = load_station(rack, take(StepFlags, {"can_id": can_id}).can_id)
        if conditions.only_with and not station.can_swing:
            validate_options(options_of(StepFlags) | kind.options, given | {"can_id": can_id})
            continue
        step = group_step(kind, station, given | {"can_id": can_id}, functools.partial(load_station, rack))
        steps.append(in_campaign(step, campaign, conditions.cool_to_c))
    return steps


def in_campaign(step: Step, campaign: dict[str, Any], cool_to_c: float | None = None) -> Step:
    return step.on_every_axis(lambda axis: _axis_in_campaign(axis, campaign, cool_to_c))


def _axis_in_campaign(step: Step, campaign: dict[str, Any], cool_to_c: float | None) -> Step:
    hottest_c = step.station.limits.max_temperature_c
    cool_to_c = cool_to_c or max(hottest_c - _COOL_BELOW_LIMIT_C, 0.75 * hottest_c)
    return dataclasses.replace(
        step,
        stem=step.stem if step.name_was_given else f"{campaign['step']:02d}_{step.stem}",
        campaign=campaign,
        cool_to_c=min(cool_to_c, hottest_c - HEAT_HEADROOM_C),
    )
