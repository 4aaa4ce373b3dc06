"""`watch`: each board's state, live."""

import math
from typing import TYPE_CHECKING, Annotated, Any

from annotated_types import Ge, Gt, Le

from acquire.bench.flags import CanPrefix, TargetFlags, take
from acquire.cli.command import command
from acquire.cli.output import Output
from acquire.errors import BadInput
from acquire.protocol import modes

if TYPE_CHECKING:
    from rich.table import Table

    from acquire.bench.watch import Watched

_COLUMNS = {
    "position_rad": ("rad", "+z.3f"),
    "least_rad": ("least", "+z.3f"),
    "greatest_rad": ("greatest", "+z.3f"),
    "velocity_rad_s": ("rad/s", "+z.2f"),
    "voltage_v": ("V", ".1f"),
    "temperature_c": ("°C", ".0f"),
}


@command(TargetFlags)
def watch(
    output: Output,
    *,
    can_id: Annotated[tuple[int, ...], "Only these boards.", Ge(1), Le(126)] = (),
    duration_s: Annotated[float | None, "Default: until Ctrl-C.", Gt(0)] = None,
    can_prefix: CanPrefix = None,
    **given: Any,
) -> None:
    """Show where each shaft is, live. Turn it by hand to find its travel. Read-only, and needs no station."""
    from rich.live import Live

    from acquire.bench.watch import watch as watch_boards

    flags, boards = take(TargetFlags, given), list["Watched"]()
    if flags.fast and not duration_s:
        raise BadInput("--fast would never end here. Add --duration-s.")

    def show(latest: list["Watched"]) -> None:
        boards[:] = latest

    output.say("Turn the shaft by hand, as far as it may go each way. Ctrl-C ends it.", "dim")
    live = Live(console=output.console, get_renderable=lambda: _table(boards), refresh_per_second=10, transient=True)
    try:
        with live:  # It draws from its own thread, so a slow terminal costs no sample.
            watch_boards(can_id, can_prefix, duration_s or math.inf, flags, show, output.catch_signals())
    finally:
        output.result["boards"] = [_state(board) for board in boards]
    output.show(_table(boards))
    for board in boards:
        low_rad, high_rad = board.least_rad - board.first_rad, board.greatest_rad - board.first_rad
        if math.isfinite(low_rad):
            output.say(f"CAN {board.can_id} went {low_rad:+z.3f} to {high_rad:+z.3f} rad from where it stood at first.")


def _state(board: "Watched") -> dict[str, Any]:
    sample = board.sample
    return {
        "can_id": board.can_id,
        "silent": board.is_silent,
        "position_rad": sample and sample.position_rev * board.rad_per_rev,
        "first_rad": board.first_rad,
        "least_rad": board.least_rad,
        "greatest_rad": board.greatest_rad,
        "velocity_rad_s": sample and sample.velocity_rev_s * board.rad_per_rev,
        **{key: sample and getattr(sample, key) for key in ("voltage_v", "temperature_c", "mode", "fault")},
    }


def _table(boards: list["Watched"]) -> "Table":
    from rich.table import Column, Table

    headings = ["CAN", *(heading for heading, _ in _COLUMNS.values())]
    table = Table(*(Column(heading, justify="right") for heading in headings), "mode", "fault", box=None)
    for state in map(_state, list(boards)):
        cells = ["—" if state[key] is None else format(state[key], style) for key, (_, style) in _COLUMNS.items()]
        mode = "NO REPLY" if state["silent"] else modes.MODE_NAMES.get(state["mode"], str(state["mode"]))
        fault = modes.describe_code(state["fault"]) if state["fault"] else "none"
        table.add_row(
            str(state["can_id"]), *cells, mode, fault, style="red" if state["silent"] or state["fault"] else ""
        )
    return table
