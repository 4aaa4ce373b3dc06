"""Loading and validating a station file."""

import dataclasses
import functools
import json
import typing
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from acquire.errors import BadInput
from acquire.plan.command_lines import CommandLines
from acquire.plan.rack import Rack
from acquire.plan.station import Station
from acquire.plan.textfile import read_toml, suggest


def load_station(rack: Rack, can_id: int, commands: CommandLines | None = None) -> Station:
    path = rack.path(can_id)
    if not path.exists():
        known = ", ".join(map(str, rack.can_ids())) or "none"
        raise BadInput(
            f"--can-id {can_id}: there is no {path} (stations there: {known}). "
            f"Check the id and --stations, or write one with: {(commands or CommandLines()).bind(can_id)}"
        )
    station = parse_station(read_toml(path), path)
    if station.can_id != can_id:
        raise BadInput(f"{path}: can_id is {station.can_id}. Make it {can_id}, or rename the file.")
    return station


def parse_station(table: Mapping[str, Any], path: Path) -> Station:
    try:
        # As JSON, strict mode takes a table for a dataclass, yet refuses "1.0" or true for a number.
        return _validator().validate_json(json.dumps(table, default=str), strict=True)
    except ValidationError as error:
        raise BadInput("\n".join(f"{path}: {_explain(problem)}" for problem in error.errors())) from error


def stored_station(table: Mapping[str, Any], path: Path) -> Station:
    """A station as it was copied into evidence. Keys that a later release added are passed over."""
    keys = _keys_by_table()

    def known(values: Mapping[str, Any], name: str) -> dict[str, Any]:
        return {key: value for key, value in values.items() if key in keys[name] and key != "sim"}

    top = known(table, "")
    return parse_station(top | {name: known(top[name], name) for name in keys if top.get(name)}, path)


@functools.cache
def _validator() -> TypeAdapter[Station]:
    return TypeAdapter(Station)


def _explain(problem: Mapping[str, Any]) -> str:
    key = ".".join(map(str, problem["loc"]))
    match problem["type"]:
        case "unexpected_keyword_argument":
            return f"unknown key {key}. {_nearest_key(problem['loc'])}"
        case "missing":
            return f"{key} is missing. Add it."
        case "value_error":
            return f"{key + ': ' if key else ''}{problem['ctx']['error']}."
        case "dataclass_type":
            return f"{key} must be a table. Write [{key}] on a line of its own."
    return f"{key} = {json.dumps(problem['input'])}: {problem['msg'].replace('Input should', 'it must')}."


def _nearest_key(location: tuple[str, ...]) -> str:
    *table, word = location
    tables = _keys_by_table()
    for name, keys in tables.items():
        if word in keys:
            return f"It belongs under [{name}]." if name else "It belongs at the top, before any [table]."
    return suggest(word, tables.get(".".join(table), []))


def _keys_by_table() -> dict[str, list[str]]:
    hints = typing.get_type_hints(Station)
    tables = {"": [field.name for field in dataclasses.fields(Station)]}
    for name in tables[""]:
        for option in typing.get_args(hints[name]) or (hints[name],):
            if dataclasses.is_dataclass(option):
                tables[name] = [field.name for field in dataclasses.fields(option)]
    return tables


def read_rack(rack: Rack) -> tuple[dict[int, Station], list[str]]:
    """The stations that load, and what is wrong with the others."""
    stations, problems = {}, []
    for can_id in rack.can_ids():
        try:
            stations[can_id] = load_station(rack, can_id)
        except BadInput as error:
            problems.append(str(error))
    named = {rack.path(can_id) for can_id in rack.can_ids()}
    for path in sorted(set(rack.folder.glob("[cC][aA][nN]*.toml*")) - named):
        if not path.name.endswith("~"):
            problems.append(f"{path} is never read. Name it can<N>.toml, as in can14.toml.")
    return stations, problems


def ids_behind(stations: Mapping[int, Station], can_prefix: int) -> list[int]:
    return [can_id for can_id, station in stations.items() if station.can_prefix == can_prefix]
