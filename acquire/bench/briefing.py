"""What the operator is told before a step moves."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from acquire.bench.steps import Step
from acquire.errors import Finding
from acquire.safety.limits import effective_gains
from acquire.session.checks.link import highest_group_rate_hz
from acquire.session.events import Briefing
from acquire.session.preflight import Preflight, energised_neighbours, group_tick_s


def briefing(step: Step, group: Sequence[Preflight], folder: Path, outline: Mapping[str, str] | None) -> Briefing:
    first, *partners = (_of_axis(axis, checked, folder) for axis, checked in zip(step.axes, group, strict=True))
    return dataclasses.replace(
        first,
        outline=outline,
        partners=partners,
        highest_rate_hz=highest_group_rate_hz(group_tick_s(group)) if partners else 0,
        energised=energised_neighbours(group),
    )


def limp_neighbours(step: Step) -> Iterator[Finding]:
    """Held axes that their own stations stop at once, while a load that they may carry is still coming down."""
    if any(axis.station.first_ctrl_c != "stop" and not axis.is_held for axis in step.axes):
        for axis in step.partners:
            if axis.is_held and axis.station.on_interrupt == "stop":
                message = 'It is held, but has on_interrupt = "stop", so the first Ctrl-C drops whatever it carries.'
                remedy = "Remove that key to have it hold on until the load is down."
                yield Finding("held_axis_stops", message, remedy, "warn").of_board(axis.station.can_id)


def _of_axis(axis: Step, checked: Preflight, folder: Path) -> Briefing:
    station, board = dataclasses.replace(axis.station, on_interrupt=axis.station.first_ctrl_c), checked.board
    off_rad = (checked.watch.median("position_rev") - checked.origin.position_rev) * station.conversion.rad_per_rev
    gains, tapes = effective_gains(station, board), list(axis.runs.values())
    return Briefing(
        axis.kind, station, board.serial, board.simulated, gains, tapes, folder, off_rad, is_held=axis.is_held
    )
