"""The reduced twin under the names of other simulators, one to a file. A file that is put here is found and saved."""

from typing import Any

from acquire.discovery import modules_in
from acquire.twin.reduced import Law, Reduced


def for_every_target(reduced: Reduced, law: Law) -> dict[str, Any]:
    """By the name of each file. `law` is in true torque."""
    return {module.__name__.rpartition(".")[2]: module.figures(reduced, law) for module in modules_in(__name__)}
