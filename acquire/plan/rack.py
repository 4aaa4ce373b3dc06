"""Finding the folder of station files."""

import contextlib
import os
import re
from dataclasses import dataclass
from pathlib import Path

from acquire.errors import BadInput
from acquire.shipped import shipped

_STATION_NAME = re.compile(r"can([1-9]\d*)\.toml")
_PREFIX = re.compile(r"""^\s*["']?can_prefix["']?\s*=\s*\+?(\w+)""", re.MULTILINE)


@dataclass(frozen=True)
class Rack:
    folder: Path
    is_example: bool = False  # The example rack knows nothing of a user's mechanics: simulated boards only.

    def path(self, can_id: int) -> Path:
        return self.folder / f"can{can_id}.toml"

    def can_ids(self) -> list[int]:
        matches = (_STATION_NAME.fullmatch(path.name) for path in self.folder.glob("*.toml"))
        return sorted(int(match[1]) for match in matches if match)

    def can_prefixes(self, given: int | None) -> list[int]:
        """The one given; else 0 and every prefix that a station names, however broken the files are."""
        if given is not None:
            return [given]
        prefixes = {0}
        for can_id in self.can_ids():
            with contextlib.suppress(OSError, ValueError):
                letters = re.sub(rb"[^\s!-~]", b"", self.path(can_id).read_bytes()).decode().replace("\r", "\n")
                prefixes |= {int(number, 0) for number in _PREFIX.findall(letters)}
        return sorted(prefix for prefix in prefixes if prefix <= 0x1FFF)


def chosen_folder(given: Path | None) -> Path | None:
    from_environment = os.environ.get("ACQUIRE_STATIONS")
    return given or (Path(from_environment) if from_environment else None)


def find_rack(given: Path | None) -> Rack:
    folder = chosen_folder(given)
    if folder is None:
        return Rack(Path("stations")) if Path("stations").is_dir() else Rack(shipped("stations"), True)
    if not folder.is_dir():
        source = "--stations" if given else "$ACQUIRE_STATIONS"
        raise BadInput(f"{source} {folder} is not a folder. Name the folder that holds can<N>.toml.")
    return Rack(folder)
