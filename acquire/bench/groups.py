"""Several axes in one run: the stations that play the kind too, and those that are held."""

import dataclasses
import functools
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from acquire.bench.flags import StepFlags, options_of, take
from acquire.bench.steps import Step, build_step, own_step
from acquire.errors import BadInput
from acquire.evidence.record import HOLDING
from acquire.kinds.registry import Kind
from acquire.plan.motion import Motion
from acquire.plan.options import validate_options
from acquire.plan.station import Station
from acquire.plan.tables.station_columns import column_of
from acquire.plan.tape import COLUMNS, Span, Tape

MOST_AXES = 12
_SEED_STRIDE = 1_000_003  # So that no partner's seed is one that somebody types.


def group_step(kind: Kind, station: Station, given: Mapping[str, Any], load: Callable[[int], Station]) -> Step:
    """A station's own id is passed over in `hold` and `also`, so that one list serves every joint of a limb."""
    values = validate_options(options_of(StepFlags) | kind.options, given)
    flags = take(StepFlags, {name: value for name, value in values.items() if name not in kind.options})
    held, moved = ([it for it in dict.fromkeys(ids) if it != station.can_id] for ids in (flags.hold, flags.also))
    if not (held or moved):
        return build_step(kind, station, values)
    _check(flags, held, moved)
    moving, holding = [station, *map(load, moved)], list(map(load, held))
    slowest_hz = min(each.rate_hz for each in (*moving, *holding))
    slowed = [dataclasses.replace(each, rate_hz=slowest_hz, name=_own_name(each, moving)) for each in moving]
    steps = [_together(kind, each, values, station) if moved else build_step(kind, each, values) for each in slowed]
    steps = [dataclasses.replace(step, station=each) for step, each in zip(_in_step(steps), moving, strict=True)]
    lead, *partners = *steps, *(_holding(each, steps) for each in holding)
    if flags.name:
        partners = [
            dataclasses.replace(each, stem=f"{flags.name}_can{each.station.can_id}", name_was_given=True)
            for each in partners
        ]
    return dataclasses.replace(lead, partners=tuple(partners))


def with_held(step: Step, held: Sequence[Station]) -> Step:
    """For a step that a command has planned by itself."""
    return dataclasses.replace(step, partners=tuple(_holding(station, [step]) for station in held))


def held_stations(station: Station, can_ids: Sequence[int], load: Callable[[int], Station]) -> list[Station]:
    others = [can_id for can_id in dict.fromkeys(can_ids) if can_id != station.can_id]
    _check(StepFlags(can_id=station.can_id), others, [])
    return list(map(load, others))


def _own_name(station: Station, moving: Sequence[Station]) -> str:
    """A name that two stations share heads no column of a table."""
    names = [re.sub(r"[\W_]", "", each.name).casefold() for each in (station, *moving)]
    return station.name if names.count(names[0]) == 2 else column_of(station)


def _check(flags: StepFlags, held: Sequence[int], moved: Sequence[int]) -> None:
    if both := sorted(set(held) & set(moved)):
        raise BadInput(f"Station {both[0]} is given to both --hold and --also. Give it to one of them.")
    if (count := 1 + len(held) + len(moved)) > MOST_AXES:
        raise BadInput(f"That makes {count} axes, and one run may have {MOST_AXES}. Hold or move fewer.")
    if moved and flags.role == "train":
        raise BadInput(
            "Joints that move together pull on each other, so their runs cannot train a twin. "
            "Leave out --role, or keep the others still with --hold."
        )


def _together(kind: Kind, station: Station, values: Mapping[str, Any], lead: Station) -> Step:
    """Joints that move alike cannot be told apart, so each has its own seed, or its own column of a table."""
    own = {**values, "can_id": station.can_id}
    if "seed" in kind.options and kind.options["seed"].type is int and station.can_id != lead.can_id:
        seed = values.get("seed", kind.options["seed"].default) or 0
        own["seed"] = (seed + _SEED_STRIDE * station.can_id) % 2**31
    if "position_column" in kind.options and values.get("file"):
        own.setdefault("position_column", column_of(station))
    try:
        return dataclasses.replace(build_step(kind, station, own), role="held_out")
    except BadInput as refusal:
        raise BadInput(f"CAN {station.can_id}: {refusal}") from refusal


def _in_step(steps: Sequence[Step]) -> list[Step]:
    """An axis with a shorter way to its start waits longer, so that the motion itself is played in step."""
    if len({(*step.runs, *(tape.rate_hz for tape in step.runs.values())) for step in steps}) > 1:
        raise BadInput(f"{steps[0].kind} plans other runs for each of these stations, so they cannot play it together.")
    delayed: dict[tuple[Tape, ...], list[Tape]] = {}
    for tapes in dict.fromkeys(zip(*(step.runs.values() for step in steps), strict=True)):
        middles = _middles_of_the_motion(tapes)
        delayed[tapes] = [_delayed(tape, max(middles) - row) for tape, row in zip(tapes, middles, strict=True)]
    by_suffix = {suffix: delayed[tuple(step.runs[suffix] for step in steps)] for suffix in steps[0].runs}
    return [
        dataclasses.replace(step, runs={suffix: tapes[at] for suffix, tapes in by_suffix.items()})
        for at, step in enumerate(steps)
    ]


def _middles_of_the_motion(tapes: Sequence[Tape]) -> list[int]:
    """Of the longest segment that they all have, other than the ways there and back."""
    spans = [{span.label: span for span in tape.spans} for tape in tapes]
    shared = [it for it in spans[0] if it not in ("rest", "approach", "return") and all(it in each for each in spans)]
    label = max(shared, key=lambda it: spans[0][it].stop - spans[0][it].start, default=None)
    # Smoothing lengthens a table at both ends alike, so it is the middles that must meet.
    return [(each[label].start + each[label].stop) // 2 if label else 0 for each in spans]


def _delayed(tape: Tape, rows: int) -> Tape:
    """Every tape begins at rest at the origin, and this one stays there for longer."""
    if not rows:
        return tape
    columns = {name: np.r_[np.full(rows, getattr(tape, name)[0]), getattr(tape, name)] for name in COLUMNS}
    columns["velocity_rad_s"][:rows] = 0.0
    later = (dataclasses.replace(span, start=span.start + rows, stop=span.stop + rows) for span in tape.spans)
    return Tape(tape.rate_hz, (Span("wait", 0, rows, "origin", "end", False), *later), **columns)


def _holding(station: Station, moving: Sequence[Step]) -> Step:
    """Its tape lasts as long as the others' must. After that, it goes on holding until they have ended."""

    @functools.cache
    def hold(rows: int, rate_hz: int) -> Step:
        at_rate, duration_s = dataclasses.replace(station, rate_hz=rate_hz), rows / rate_hz
        try:
            return own_step(
                "hold", HOLDING, at_rate, lambda it: Motion(it).hold("hold", duration_s).plan(), station.limits.cap_nm
            )
        except BadInput as refusal:
            raise BadInput(f"CAN {station.can_id} cannot be held: {refusal}") from refusal

    def sure_rows(tape: Tape) -> int:
        return sum(span.stop - span.start for span in tape.spans if span.until == "end")

    by_suffix = {
        suffix: hold(max(sure_rows(step.runs[suffix]) for step in moving), tape.rate_hz)
        for suffix, tape in moving[0].runs.items()
    }
    first = next(iter(by_suffix.values()))
    options = first.options | {key: moving[0].options[key] for key in ("note", "repeat")}
    runs = {suffix: step.runs[""] for suffix, step in by_suffix.items()}
    return dataclasses.replace(first, station=station, options=options, runs=runs)
