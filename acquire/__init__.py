"""Move moteus motors on a test rack under guard, and keep evidence fit for a simulation twin."""

TYPE_CHECKING = False  # Nothing is imported here: the command line cannot hold a Ctrl-C until this file has run.
if TYPE_CHECKING:
    from typing import Any

    from acquire.bench.api import campaign, run
    from acquire.errors import Aborted, AcquireError, BadInput, Interrupted, Refused, StopNotConfirmed
    from acquire.evidence.imported import ImportedLog
    from acquire.evidence.run import Run, load, load_frames
    from acquire.export.twin import Twin, load_twin
    from acquire.twin.batched import BatchedTwin, Command

__all__ = [
    "Aborted",
    "AcquireError",
    "BadInput",
    "BatchedTwin",
    "Command",
    "ImportedLog",
    "Interrupted",
    "Refused",
    "Run",
    "StopNotConfirmed",
    "Twin",
    "campaign",
    "load",
    "load_frames",
    "load_twin",
    "run",
]

_HOMES = dict.fromkeys(("run", "campaign"), "bench.api") | dict.fromkeys(("load", "load_frames", "Run"), "evidence.run")
_HOMES["ImportedLog"] = "evidence.imported"
_HOMES |= dict.fromkeys(("Twin", "load_twin"), "export.twin") | dict.fromkeys(
    ("BatchedTwin", "Command"), "twin.batched"
)


def __getattr__(name: str) -> "Any":
    from importlib import import_module

    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES.get(name, 'errors')}"), name)
