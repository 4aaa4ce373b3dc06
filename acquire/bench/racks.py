"""Reading a whole folder of stations, where one broken file must not hide the rest."""

from collections.abc import Mapping

from acquire.errors import BadInput
from acquire.plan.rack import Rack
from acquire.plan.station import Station
from acquire.plan.station_file import load_station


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
