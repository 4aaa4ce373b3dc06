"""A picture of a run and its repeats, and a contact sheet of a recording."""

import contextlib
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from acquire.evidence.figures import limited_rows
from acquire.evidence.frames import read_frames
from acquire.evidence.record import HOLDING, marks
from acquire.evidence.run import Run, setpoint_rad
from acquire.review.kind_panels import ANGLE, KIND_PANELS, TORQUE
from acquire.review.ledger import Entry
from acquire.review.thinning import extremes

_COLOURS = ("#0072b2", "#009e73", "#cc79a7", "#56b4e9", "#7f6a00", "#6a3d9a")  # None is a mark's red or amber.
_LIMITED, _GAP, _ABORT = "#e69f00", "#777777", "#d50000"
_MOST_POINTS, _MARK_PLACES = 6000, 1000
_SHEET = (3, 4)
_STYLE: Any = {
    "text.parse_math": False,  # Names and notes stay text.
    "svg.fonttype": "none",
    "font.size": 9,
    "axes.grid": True,
    "axes.titlesize": 9,
    "axes.formatter.useoffset": False,
    "grid.alpha": 0.3,
    "lines.linewidth": 0.9,
}


@contextlib.contextmanager
def drawing(file: BinaryIO, file_format: str) -> Iterator[Figure]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=(12, 7.5), dpi=110, layout="constrained")
        yield figure
        figure.savefig(file, format=file_format)


def one_line(words: str, width: int = 150) -> str:
    return textwrap.shorten("".join(char if char.isprintable() else " " for char in words), width, placeholder="…")


def _add_title(figure: Figure, entries: Sequence[Entry], what: str) -> None:
    first = entries[0]
    verdict = f"{len(entries)} repeats" if len(entries) > 1 else "{}: {}".format(*first.verdict)
    lines = [f"{marks(first.record)} {first.label[-80:]} · {what}", verdict, first.record.get("note", "")]
    figure.suptitle("\n".join(filter(None, map(one_line, lines))), x=0.01, ha="left", size=10)


def draw_runs(figure: Figure, entries: Sequence[Entry]) -> None:
    record = entries[0].record
    _add_title(figure, entries, f"{record['kind']} on CAN {record['can_id']}, {record['station']['name']}")
    count, draw_panels = KIND_PANELS.get(record["kind"], (0, None))
    grid = figure.add_gridspec(6, 5)
    over_time: list[Axes] = []
    for row, label in enumerate((ANGLE, "command − measured, mrad", TORQUE)):
        place = grid[2 * row : 2 * row + 2, : 3 if count else 5]
        over_time.append(figure.add_subplot(place, ylabel=label, sharex=over_time[0] if row else None))
    over_time[-1].set_xlabel("time, s")
    panels = [figure.add_subplot(grid[6 // count * row : 6 // count * (row + 1), 3:]) for row in range(count)]
    for index, entry in enumerate(entries):
        run, colour = entry.load(), _COLOURS[index % len(_COLOURS)]
        name = f"{one_line(entry.label[-40:])}: {entry.verdict.name}" if len(entries) > 1 else "measured"
        _draw_curves(over_time, run, colour, name if index < len(_COLOURS) else "")
        _draw_marks(over_time, run)
        if draw_panels:
            draw_panels(panels, run, colour)
    legend = {label: handle for handle, label in zip(*over_time[0].get_legend_handles_labels(), strict=True)}
    figure.legend(legend.values(), legend, loc="outside lower center", ncols=4, frameon=False)


def draw_group(figure: Figure, entries: Sequence[Entry]) -> None:
    """A row for each axis, on their one clock."""
    first = entries[0]
    _add_title(figure, [first], f"{first.record['kind']} on {len(entries)} axes")
    figure.set_size_inches(13, 1.5 + 2 * len(entries))
    grid = figure.subplots(len(entries), 3, sharex=True, squeeze=False)
    for over_time, entry in zip(grid, entries, strict=True):
        run, record = entry.load(), entry.record
        _draw_curves(over_time, run, _COLOURS[0], "measured")
        _draw_marks(over_time, run)
        held = ", held" if record.get("purpose") == HOLDING else ""
        over_time[0].set_ylabel(f"CAN {record['can_id']}{held}\n{one_line(record['station']['name'], 26)}")
    for top, bottom, title in zip(grid[0], grid[-1], (ANGLE, "command − measured, mrad", TORQUE), strict=True):
        top.set_title(title)
        bottom.set_xlabel("time, s")
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=5, frameon=False)


def _draw_curves(over_time: Sequence[Axes], run: Run, colour: str, name: str) -> None:
    def draw(axes: Axes, values: NDArray[Any], **style: Any) -> None:
        shown = extremes(values, _MOST_POINTS)
        axes.plot(run.t_s[shown], values[shown], **style)

    wanted_rad = setpoint_rad(run)
    draw(over_time[0], wanted_rad - run.origin_rad, color="black", linestyle="--", label="command", zorder=3)
    draw(over_time[0], run.position_rad - run.origin_rad, color=colour, label=name.lstrip("_"), linewidth=1.4)
    draw(over_time[1], (wanted_rad - run.position_rad) * 1e3, color=colour)
    draw(over_time[2], run.torque_nm, color=colour, linewidth=0.6)


def _draw_marks(over_time: Sequence[Axes], run: Run) -> None:
    t_s, period_s = run.t_s, 1 / run.record["rate_hz"]
    ends_s = np.append(t_s[1:], t_s[-1:])
    gaps = ~run.raw["replied"] | (ends_s - t_s > 1.75 * period_s)
    for axes in over_time:
        for rows, colour, label in ((limited_rows(run.raw, run.record), _LIMITED, "at a limiter"), (gaps, _GAP, "gap")):
            _shade(axes, t_s, rows, colour, label)
        if abort := run.record["abort"]:
            axes.axvline(abort["t_s"], color=_ABORT, linewidth=1.5, label=f"abort: {abort['reason']}")


def _shade(axes: Axes, t_s: NDArray[Any], rows: NDArray[np.bool_], colour: str, label: str) -> None:
    if rows.any():
        style: Any = {"color": colour, "alpha": 0.3, "linewidth": 0.6, "transform": axes.get_xaxis_transform()}
        ends_s = np.append(t_s[1:], t_s[-1:])
        axes.broken_barh(_stretches(t_s[rows], ends_s[rows], t_s[-1] / _MARK_PLACES), (0, 1), label=label, **style)


def _stretches(starts_s: NDArray[Any], ends_s: NDArray[Any], join_s: float) -> list[tuple[float, float]]:
    """Starts and lengths, with those that would touch in the picture joined."""
    first = np.flatnonzero(np.append(True, starts_s[1:] - ends_s[:-1] > join_s))
    return list(zip(starts_s[first], ends_s[np.append(first[1:], 0) - 1] - starts_s[first], strict=True))


def draw_imported(figure: Figure, entry: Entry) -> None:
    log = entry.load_imported()
    _add_title(figure, [entry], f"{log.motor}, {log.record['role'].replace('_', ' ')}")
    lines = {
        "angle, rad": log.position_rad,
        "command − measured, mrad": (log.cmd_position_rad - log.position_rad) * 1e3,
        "velocity, rad/s": log.velocity_rad_s,
        TORQUE: log.torque_nm,
    }
    lines = {label: values for label, values in lines.items() if np.isfinite(values).any()}
    panels, t_s = dict(zip(lines, figure.subplots(len(lines), sharex=True), strict=True)), log.t_s
    asked = {"angle, rad": log.raw.get("cmd_position_rad"), TORQUE: log.raw.get("control_torque_nm")}
    shaded = ((log.raw["left_out"], _LIMITED, "left out"), (~log.raw.get("powered", t_s >= 0), _GAP, "torque off"))
    for label, axes in panels.items():
        for values, name, style in ((asked.get(label), "command", "k--"), (lines[label], "measured", "-")):
            if values is not None:
                shown = extremes(values, _MOST_POINTS)
                axes.plot(t_s[shown], values[shown], style, label=name)
        for rows, colour, name in shaded:
            _shade(axes, t_s, rows, colour, name)
        axes.set_ylabel(label)
    axes.set_xlabel("time, s")
    figure.legend(*panels["angle, rad"].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)


def draw_recording(figure: Figure, entry: Entry) -> None:
    stream = entry.record["stream"]
    _add_title(figure, [entry], f"{stream['width']}×{stream['height']} px at {stream['fps']} frames a second")
    with np.load(entry.files.npz) as npz:
        t_s = npz["arrival_wall"] - npz["arrival_wall"][:1]
    rows, columns = _SHEET
    grid = figure.add_gridspec(rows + 1, columns, height_ratios=[2] * rows + [1])
    shown = np.unique(np.linspace(0, len(t_s) - 1, min(len(t_s), rows * columns)).round().astype(int))
    for place, (index, picture) in enumerate(zip(shown, read_frames(entry.files.npz, shown), strict=True)):
        axes = figure.add_subplot(grid[divmod(place, columns)], title=f"frame {index}, {t_s[index]:.2f} s")
        axes.imshow(picture[..., ::-1])
        axes.set_axis_off()
    timing = figure.add_subplot(grid[rows, :], xlabel="time, s", ylabel="frame interval, ms")
    intervals_ms = np.diff(t_s) * 1e3
    kept = extremes(intervals_ms, _MOST_POINTS)
    timing.plot(t_s[1:][kept], intervals_ms[kept], color=_COLOURS[0])
    timing.set_ylim(bottom=0)
