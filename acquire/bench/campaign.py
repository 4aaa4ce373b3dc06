"""Campaign files: a list of stations, kinds and options, all validated before anything moves."""

import contextlib
import dataclasses
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from annotated_types import Gt

from acquire.bench.flags import StepFlags, options_of, take
from acquire.bench.steps import Step, build_step, find_kind
from acquire.errors import BadInput
from acquire.evidence import naming
from acquire.evidence.record import read_record
from acquire.plan.options import user_path
from acquire.plan.rack import Rack
from acquire.plan.station_file import load_station
from acquire.plan.tape_text import tape_sha256
from acquire.plan.textfile import read_toml, suggest
from acquire.session.preflight import HEAT_HEADROOM_C
from acquire.shipped import shipped

_COOL_BELOW_LIMIT_C = 15.0


@dataclasses.dataclass(frozen=True, kw_only=True)
class _Cooling:
    cool_to_c: Annotated[float | None, Gt(0)] = None


def find_campaign(given: Path, rack: Rack) -> Path:
    """A path, or the name of a file in the rack's `campaigns` folder or in ours."""
    for folder in (Path(), rack.folder / "campaigns", shipped("stations") / "campaigns"):
        for path in (folder / given, folder / f"{given}.toml"):
            if path.is_file():
                return path
    raise BadInput(f"There is no campaign {given}, here or in {rack.folder / 'campaigns'}. Check the path.")


def campaign_steps(path: Path, rack: Rack, can_id: int | None) -> list[Step]:
    """Keys at the top of the file are defaults for every step. `can_id` serves those that name none."""
    defaults = read_toml(path)
    tables = defaults.pop("step", None)
    shared = {*options_of(StepFlags, _Cooling)} - {"name"}
    for key in defaults.keys() - shared:
        raise BadInput(f"{path}: unknown key {key} at the top. {suggest(key, [*shared, 'step'])}")
    if not tables or not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise BadInput(f'{path} has no steps. Add some: [[step]], then kind = "sine" and can_id = 14.')
    if can_id and all("can_id" in defaults | table for table in tables):
        raise BadInput(f"--can-id {can_id}: every step of {path} names its own station. Leave the flag out.")
    steps, began = [], time.time()
    problems: dict[str, list[str]] = {}
    for number, table in enumerate(tables, 1):
        try:
            campaign = {"name": path.stem, "began": began, "step": number}
            steps += _steps(path, campaign, {"can_id": can_id} | defaults | table, rack)
        except BadInput as error:
            problems.setdefault(str(error), []).append(str(number))
    if problems:
        raise BadInput("\n".join(f"{path}, step {', '.join(where)}: {what}" for what, where in problems.items()))
    names = [files.name for step in steps for files in naming.suffixed(path, step.stem, list(step.runs))]
    for name in (name for name in names if names.count(name) > 1):
        raise BadInput(f"{path}: two runs would be called {name}. Give each step its own name and stations.")
    return steps


def _steps(path: Path, campaign: dict[str, Any], table: Mapping[str, Any], rack: Rack) -> list[Step]:
    """One for each station that the table names."""
    if not isinstance(table.get("kind"), str):
        raise BadInput('it needs a kind, as in kind = "sine".')
    kind = find_kind(table["kind"])
    if not kind.moves:
        raise BadInput(f"{kind.name} moves no motor. To film a campaign, give it --camera.")
    given = {key: value for key, value in table.items() if key not in ("kind", "cool_to_c")}
    for name, option in kind.options.items():
        if option.type is Path and isinstance(given.get(name), str):
            given[name] = path.parent / user_path(given[name])
    can_ids = table["can_id"] if isinstance(table["can_id"], list) else [table["can_id"]]
    steps = []
    for can_id in can_ids or [None]:
        station = load_station(rack, take(StepFlags, {"can_id": can_id}).can_id)
        step = build_step(kind, station, given | {"can_id": can_id})
        hottest_c = station.limits.max_temperature_c
        cool_to_c = take(_Cooling, table).cool_to_c or max(hottest_c - _COOL_BELOW_LIMIT_C, 0.75 * hottest_c)
        steps.append(
            dataclasses.replace(
                step,
                stem=step.stem if step.name_was_given else f"{campaign['step']:02d}_{step.stem}",
                campaign=campaign,
                cool_to_c=min(cool_to_c, hottest_c - HEAT_HEADROOM_C),
            )
        )
    return steps


def latest_folder(steps: list[Step], *, dry_run: bool) -> Path:
    """Where a campaign last left evidence by default: it may have been another day."""
    for folder in sorted(naming.DEFAULT_ROOT.glob("*/"), reverse=True):
        if _attempts(steps, folder, dry_run):
            return folder
    return naming.DEFAULT_ROOT


def _attempts(steps: list[Step], folder: Path, dry_run: bool) -> list[dict[str, Any]]:
    """The folder's runs of this campaign on these stations. A rehearsal is no attempt at the real thing."""
    records = []
    for path in folder.glob("*.json"):
        with contextlib.suppress(BadInput):
            records.append(read_record(path))
    wanted = {((step.campaign or {})["name"], step.station.can_id, dry_run) for step in steps}
    return [
        record
        for record in records
        if record.get("campaign")
        and (record["campaign"]["name"], record["can_id"], bool(record["adapter"]["simulation"])) in wanted
    ]


def remaining_steps(steps: list[Step], folder: Path, *, dry_run: bool) -> list[Step]:
    """Leave out the runs that the latest attempt in this folder completed with the very same tape."""
    records = _attempts(steps, folder, dry_run)
    if not records:
        raise BadInput(
            f"--resume: {folder} holds no run of the campaign {(steps[0].campaign or {})['name']} on these stations. "
            "Check --out, --can-id and --dry-run."
        )
    began = max(record["campaign"]["began"] for record in records)
    done = {
        (record["campaign"]["step"], record["can_id"], record["campaign"]["run"], record["tape"]["sha256"])
        for record in records
        if record["status"] == "complete" and record["campaign"]["began"] == began
    }
    remaining = []
    for step in steps:
        campaign = (step.campaign or {}) | {"began": began}
        key = campaign["step"], step.station.can_id
        runs = {suffix: tape for suffix, tape in step.runs.items() if (*key, suffix, tape_sha256(tape)) not in done}
        if runs:  # The aborted run keeps its name, so its second attempt counts up.
            remaining.append(dataclasses.replace(step, runs=runs, name_was_given=False, campaign=campaign))
    return remaining
