"""Storing a station file that a command has changed."""

import tempfile
from pathlib import Path

import tomlkit

from acquire.errors import BadInput
from acquire.evidence.files import atomically
from acquire.plan.station import Station
from acquire.plan.station_file import parse_station
from acquire.plan.textfile import toml_text

SIMULATED_GAINS = "# The gains were found on the simulator. Tune again on the real motor.\n"


def check_station_writable(path: Path) -> None:
    """Before a motor moves for the sake of what will be written there."""
    try:
        tempfile.TemporaryFile(dir=path.resolve().parent).close()
    except OSError as error:
        raise BadInput(
            f"{path} cannot be written: {error.strerror}. Make its folder writable, or choose other --stations."
        ) from error


def write_station(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        mode = path.stat().st_mode if path.exists() else None
        with atomically(path.resolve()) as file:
            file.write(text.encode())
        if mode is not None:
            path.chmod(mode)
    except OSError as error:
        raise BadInput(f"{path} cannot be written: {error.strerror}. Choose --stations.") from error


def tuned_values(station: Station) -> dict[str, float | None]:
    """All that `tune` may change, by key."""
    return {
        "gains.kp_nm_rad": station.gains.kp_nm_rad if station.gains else None,
        "gains.kd_nm_s_rad": station.gains.kd_nm_s_rad if station.gains else None,
        "limits.breakaway_nm": station.limits.breakaway_nm,
        "limits.max_accel_rad_s2": station.limits.max_accel_rad_s2,
        "rate_hz": station.rate_hz,
    }


def write_tuned(path: Path, before: Station, after: Station, *, simulated: bool) -> None:
    """Only the values that changed are touched, so that comments and layout stay."""
    document, was = tomlkit.parse(toml_text(path)), tuned_values(before)
    if parse_station(document.unwrap(), path) != before:
        raise BadInput(f"{path} was changed during the tuning, and is left as it is. Tune again.")
    for dotted, value in tuned_values(after).items():
        if value != was[dotted]:
            table, _, key = dotted.rpartition(".")
            (document.setdefault(table, tomlkit.table()) if table else document)[key] = value
    text = tomlkit.dumps(document).replace(SIMULATED_GAINS, "")
    write_station(path, SIMULATED_GAINS + text if simulated else text)
