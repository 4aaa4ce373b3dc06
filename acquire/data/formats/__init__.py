"""Other programs' formats, one to a file. Each has `recognises(start)` and `read(path, flags)`, and is found here."""

from collections.abc import Callable
from pathlib import Path

from acquire.data.formats import ros_bag
from acquire.data.import_flags import ImportFlags
from acquire.data.reading import LARGEST_BYTES, Reading
from acquire.data.tables.any_table import read_any_table
from acquire.discovery import modules_in
from acquire.errors import BadInput


def read_file(
    path: Path, flags: ImportFlags, read_table: Callable[[Path, ImportFlags], list[Reading]] = read_any_table
) -> list[Reading]:
    """A reading for each joint. The format goes by what is in the file, and one that none recognises is a table."""
    try:
        if path.exists() and not path.is_file():
            raise BadInput(f"{path} is not a file. Name the logs themselves, as in {path / '*.csv'}")
        with path.open("rb") as file:
            start, size = file.read(1024), path.stat().st_size
    except OSError as error:
        raise BadInput(f"{path} cannot be read: {error.strerror}. Check the path.") from error
    module = next((module for module in modules_in(__name__) if module.recognises(start)), None)
    if size > (most := getattr(module, "LARGEST_BYTES", LARGEST_BYTES)):
        raise BadInput(f"{path} has {size / 1e6:.0f} MB, and the most is {most // 10**6}. Split it.")
    readings: list[Reading] = (module.read if module else read_table)(path, flags)
    if readings[0].format != ros_bag.FORMAT and (flags.state_topic or flags.command_topic):
        raise BadInput(f"{path} is no bag, and only those have topics. Leave out --state-topic and --command-topic.")
    return readings
