"""Runs and campaigns from Python. The command line calls these too."""

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from acquire.bench.campaign import campaign_steps, find_campaign
from acquire.bench.flags import CampaignFlags, JobFlags, RecordFlags, StepFlags, options_of, take
from acquire.bench.groups import group_step
from acquire.bench.job import Job
from acquire.bench.record import record
from acquire.bench.resume import latest_folder, remainder
from acquire.bench.steps import call_kind, find_kind
from acquire.errors import AcquireError
from acquire.evidence.record import Record
from acquire.kinds.registry import Kind
from acquire.plan.options import validate_options
from acquire.plan.rack import find_rack
from acquire.plan.recording import RecordingRequest
from acquire.plan.station_file import load_station
from acquire.session.events import Observer, unobserved
from acquire.session.host.signals import Interrupts, caught_signals

# For a caller that takes the signals over itself, and keeps them after the job has ended.
Catch = Callable[[], Interrupts]


def run(kind: str, /, **options: Any) -> list[Path]:
    """Do what `acquire KIND` does, with its flags as keywords: `run("sine", can_id=14, freq_hz=1.0)`.

    Returns the JSON file of each run. Anything but success raises an `AcquireError`, whose `runs` lists
    them too. Nothing is printed, though the countdown is still waited out. Signals are caught while the
    bus is held, and the caller's handlers are put back afterwards.
    """
    return run_kind(kind, options, unobserved)


def campaign(file: str | Path, /, **options: Any) -> list[Path]:
    """Do what `acquire campaign FILE` does. It returns and raises as `run` does."""
    return run_campaign(Path(file), options, unobserved)


def run_kind(name: str, given: Mapping[str, Any], observer: Observer, catch: Catch | None = None) -> list[Path]:
    kind = find_kind(name)
    if not kind.moves:
        return _record(kind, given, observer, catch)
    job_options = options_of(JobFlags)
    values = validate_options(options_of(StepFlags) | job_options | kind.options, given)
    flags = take(JobFlags, values)
    rack = find_rack(flags.stations)
    load = functools.partial(load_station, rack, commands=flags.command_lines())
    own = {key: value for key, value in values.items() if key not in job_options}
    step = group_step(kind, load(values["can_id"]), own, load)
    with _catching(catch) as caught:
        return Job(flags, rack, observer).run([step], caught)


def _record(kind: Kind, given: Mapping[str, Any], observer: Observer, catch: Catch | None) -> list[Path]:
    values = validate_options(kind.options | options_of(RecordFlags), given)
    options = {name: values.get(name, option.default) for name, option in kind.options.items()}
    request = call_kind(kind, **options)
    if not isinstance(request, RecordingRequest):
        raise AcquireError(f"The kind {kind.name} must take (station, common) and return a Plan.")
    with _catching(catch) as caught:
        return record(kind.name, request, take(RecordFlags, values), options, observer, caught)


def run_campaign(file: Path, given: Mapping[str, Any], observer: Observer, catch: Catch | None = None) -> list[Path]:
    flags = take(CampaignFlags, validate_options(options_of(CampaignFlags), given))
    rack = find_rack(flags.stations)
    path = find_campaign(file, rack)
    steps = campaign_steps(path, rack, flags.can_id, {"hold": flags.hold, "also": flags.also})
    last_runs: dict[int, Record] = {}
    if flags.resume:
        folder = flags.out or latest_folder(steps, dry_run=flags.dry_run)
        flags = dataclasses.replace(flags, out=folder)
        steps, last_runs, *_ = remainder(steps, folder, dry_run=flags.dry_run)
    with _catching(catch) as caught:
        return Job(flags, rack, observer, last_runs).run(steps, caught) if steps else []


def _catching(catch: Catch | None) -> contextlib.AbstractContextManager[Interrupts]:
    return contextlib.nullcontext(catch()) if catch else caught_signals()
