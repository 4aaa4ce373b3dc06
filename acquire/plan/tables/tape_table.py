"""From the text of a user's table, or of a run that we exported, to the knots of a tape."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from acquire.errors import BadInput
from acquire.plan.tables.knots import Knots
from acquire.plan.tables.table_file import Table, parse_table
from acquire.plan.tables.tape_columns import Column, ColumnFlags, choose_columns, required_column
from acquire.plan.tape import Floats

_COMMANDED = {"position": "cmd_position_rad", "velocity": "cmd_velocity_rad_s", "feedforward": "cmd_feedforward_nm"}
_EFFORTS = ("cmd_kp_nm_rad", "cmd_kd_nm_s_rad", "cmd_max_torque_nm")
_EXPORTED = frozenset({"t_s", "tape_row", "origin_rad", *_COMMANDED.values(), *_EFFORTS})
_PLAY_THE_TAPE = "A table cannot say that. Play the run's .tape.csv."


def read_knots(text: str, path: Path, flags: ColumnFlags) -> Knots:
    if isinstance(outcome := _knots_or_refusal(text, path, flags), str):
        raise BadInput(outcome)
    return outcome


@lru_cache(maxsize=1)
def _knots_or_refusal(text: str, path: Path, flags: ColumnFlags) -> Knots | str:
    """A refused plan is built again some twenty times in search of advice, and a long log is slow to read."""
    try:
        return _parse_knots(text, path, flags)
    except BadInput as refusal:
        return str(refusal)


def _parse_knots(text: str, path: Path, flags: ColumnFlags) -> Knots:
    table = parse_table(text, path, flags.is_header)
    if table is None:
        raise BadInput(
            f"{path} has no header row that names a time and a position column, with rows of numbers under it. "
            "Start the file with one: time_s,position_rad"
        )
    names = [heading.lower() for heading in table.headings]
    if any("kp_scale" in name for name in names):
        raise BadInput(f"{path} looks like an evidence tape that was saved again. Play the unedited file.")
    if _EXPORTED.issubset(names):
        return _exported_knots(table, {name: index for index, name in enumerate(names)}, flags)
    columns = choose_columns(table, flags)
    table = table.without_comments([columns["time"].index, columns["position"].index])
    return _knots(table, _values(table, columns))


def _values(table: Table, columns: dict[str, Column]) -> dict[str, Floats]:
    if len(table.rows) < 2:
        raise BadInput(f"{table.path} has fewer than two rows under its header. Add the times and positions.")
    numbers = table.numbers([column.index for column in columns.values()])
    return {name: values * column.factor for (name, column), values in zip(columns.items(), numbers, strict=True)}


def _knots(table: Table, values: dict[str, Floats]) -> Knots:
    t_s = values["time"] - values["time"][0]
    knots = Knots(
        table.path,
        [row.line for row in table.rows],
        t_s,
        values["position"],
        values.get("velocity"),
        values.get("feedforward", np.zeros_like(t_s)),
    )
    if len(stalled := np.flatnonzero(np.diff(t_s) <= 0)):
        raise knots.refusal(stalled[0] + 1, "the time does not increase. Sort the rows, and remove repeats.")
    return knots


def _exported_knots(table: Table, index_of: dict[str, int], flags: ColumnFlags) -> Knots:
    """What the run commanded, unless a flag names a measured column. An export's positions are absolute."""
    time = required_column(table, "time", flags.time_column or "t_s", flags.time_unit)
    position = required_column(table, "position", flags.position_column or _COMMANDED["position"], flags.position_unit)
    table = table.without_comments([time.index, position.index])
    origins = [row for row in table.rows if row.cell(index_of["origin_rad"])]
    if not origins:
        raise table.refusal(
            table.header_line, "origin_rad is empty, and the positions count from it. Keep the export's first row."
        )
    if len(origins) > 1 and len({row.cell(index_of["origin_rad"]) for row in origins}) > 1:
        raise table.refusal(origins[1].line, "a second run begins. Keep one in a file.")
    if position.index == index_of[_COMMANDED["position"]]:
        knots = _commanded_knots(table, index_of, time)
    else:
        answered = replace(table, rows=[row for row in table.rows if row.cell(position.index)])
        knots = _knots(answered, _values(answered, {"time": time, "position": position}))
    origin_rad = replace(table, rows=origins).numbers([index_of["origin_rad"]])[0][0]
    is_absolute = table.headings[position.index].lower().endswith("position_rad")
    return replace(knots, position_rad=knots.position_rad - origin_rad) if is_absolute else knots


def _commanded_knots(table: Table, index_of: dict[str, int], time: Column) -> Knots:
    # A query or a STOP commands nothing. Before the tape's first row, the shaft is only eased to its origin.
    sent = [row for row in table.rows if any(row.cell(index_of[name]) for name in _COMMANDED.values())]
    first = next((place for place, row in enumerate(sent) if row.cell(index_of["tape_row"]).isdigit()), len(sent))
    table = replace(table, rows=sent[first:])
    if len(table.rows) < 2:
        raise BadInput(f"{table.path} is the export of a run that never played its tape. Play the run's .tape.csv.")
    for row in table.rows:
        if not row.cell(index_of[_COMMANDED["position"]]):
            raise table.refusal(row.line, f"the run commanded a velocity and no position here. {_PLAY_THE_TAPE}")
    names = {**_COMMANDED, **{name: name for name in ("tape_row", *_EFFORTS)}}
    values = _values(table, {"time": time} | {key: Column(index_of[name], 1.0) for key, name in names.items()})
    # A creep into a stop under a low cap must not come back as a move under the full one.
    changed = np.any([values[name] != values[name][0] for name in _EFFORTS], axis=0) | (values[_EFFORTS[0]] == 0)
    if changed.any():
        line = table.rows[changed.argmax()].line
        raise table.refusal(line, f"the run changed its gains or its torque cap here. {_PLAY_THE_TAPE}")
    _knots(table, values)  # Refuses rows that are out of order, which the ticks would hide.
    values["time"] = _tick_times_s(values["time"], values["tape_row"])
    fresh = np.flatnonzero(np.diff(values["time"], prepend=-1.0) > 0)  # A retry sends a tick's command again.
    table = replace(table, rows=[table.rows[place] for place in fresh])
    return _knots(table, {name: column[fresh] for name, column in values.items()})


def _tick_times_s(sent_s: Floats, tape_rows: Floats) -> Floats:
    """When each command was due. It was sent a little later, by a delay that the host varied."""
    steps_s, rows_on = np.diff(sent_s), np.diff(tape_rows)
    on_tape = (tape_rows[:-1] >= 0) & (rows_on >= 0)
    if not (advancing := on_tape & (rows_on > 0)).any():
        return sent_s - float(sent_s[0])
    usual_s = np.median(steps_s[advancing] / rows_on[advancing])
    in_step = on_tape & (np.abs(steps_s / usual_s - rows_on) < 2 + rows_on / 2)  # Not where a segment ended early.
    rate_hz: int = max(1, round(1 / np.polyfit(np.cumsum(rows_on * in_step), np.cumsum(steps_s * in_step), 1)[0]))
    ticks_on = np.where(in_step, rows_on, np.diff(np.round(sent_s * rate_hz)))
    return np.cumsum([0.0, *ticks_on], dtype=np.float64) / rate_hz
