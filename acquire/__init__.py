"""Move moteus motors on a test rack under guard, and keep evidence fit for a simulation twin."""

TYPE_CHECKING = False  # Nothing is imported here: the command line cannot hold a Ctrl-C until this file has run.
if TYPE_CHECKING:
    from typing import Any

    from acquire.bench.api import campaign, run
    from acquire.errors import Aborted, AcquireError, BadInput, Interrupted, Refused, StopNotConfirmed
    from acquire.evidence.imported import ImportedLog
    from acquire.evidence.run import Run, load, load_frames
    from acquire.export.twin import Twin as Twin
    from acquire.export.twin import load_twin as load_twin

__all__ = [
    "Aborted",
    "AcquireError",
    "BadInput",
    "ImportedLog",
    "Interrupted",
    "Refused",
    "Run",
    "StopNotConfirmed",
    "campaign",
    "load",
    "load_frames",
    "run",
]

_HOMES = dict.fromkeys(("run", "campaign"), "bench.api") | dict.fromkeys(("load", "load_frames", "Run"), "evidence.run")
_HOMES["ImportedLog"] = "evidence.imported"
_NEED_ANALYSIS = ("Twin", "load_twin")  # Public too. In `__all__`, they would break `import *` without the extra.


def __getattr__(name: str) -> "Any":
    from importlib import import_module

    if name in _NEED_ANALYSIS:
        with import_module(f"{__name__}.extras").needing("analysis"):
            return getattr(import_module(f"{__name__}.export.twin"), name)
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES.get(name, 'errors')}"), name)
