"""What a kind of run is written with: a station and the common options in, a plan out."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from acquire.plan.motion import Motion
    from acquire.plan.options import Common
    from acquire.plan.station import Station
    from acquire.plan.tape import Plan, Segment

__all__ = ["Common", "Motion", "Plan", "Segment", "Station"]

_HOMES = {"Common": "options", "Motion": "motion", "Plan": "tape", "Segment": "tape", "Station": "station"}


def __getattr__(name: str) -> Any:
    # Lazy, so that `acquire stop` can find the stations without loading numpy.
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
