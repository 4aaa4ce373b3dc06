"""Whether the axes of a run would make links hit each other, in the model that their stations' [cad] name."""

import collections
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from acquire.bench.steps import Step
from acquire.errors import Finding
from acquire.plan.options import user_path
from acquire.plan.rack import Rack
from acquire.plan.station import Cad
from acquire.plan.tape import Floats, Tape
from acquire.session.preflight import Preflight

_UNCHECKED = "Nothing checks whether the links would hit each other"


def clearance_findings(steps: Sequence[Step], stations: Mapping[int, Preflight], rack: Rack) -> list[Finding]:
    findings: list[Finding] = []
    for step in steps:
        by_model = collections.defaultdict(list)
        for axis in step.axes:
            if cad := axis.station.cad:
                by_model[(rack.folder / user_path(cad.mjcf)).resolve()].append((axis, cad))
        for path, axes in by_model.items():
            findings += _in_model(path, axes, stations, step.kind) if len(axes) > 1 else ()
    return list(dict.fromkeys(findings))


def _in_model(
    path: Path, axes: Sequence[tuple[Step, Cad]], stations: Mapping[int, Preflight], kind: str
) -> Iterator[Finding]:
    try:
        from acquire.backends.collisions import Clearance
        from acquire.backends.model_file import LOADING_ERRORS, one_line, read_model
    except ImportError:
        yield Finding(
            "clearance_unchecked", f"{_UNCHECKED}, since MuJoCo is missing.", "Install the analysis extra.", "warn"
        )
        return
    try:
        clearance = Clearance(read_model(path), [cad.joint for _, cad in axes])
    except (*LOADING_ERRORS, KeyError) as error:
        yield Finding(
            "clearance_unchecked",
            f"{_UNCHECKED}, since {path} cannot be used: {one_line(error)}.",
            "Mend it, or [cad].",
            "warn",
        )
        return
    if not clearance.has_shapes:
        yield Finding("clearance_unchecked", f"{_UNCHECKED}, since {path} gives them no shapes.", "Add geoms.", "warn")
    origins_rad = [
        stations[axis.station.can_id].origin.position_rev * axis.station.conversion.rad_per_rev for axis, _ in axes
    ]
    signs, offsets_rad = np.transpose([(cad.sign, cad.offset_rad) for _, cad in axes])
    for tapes in dict.fromkeys(tuple(axis.runs[suffix] for axis, _ in axes) for suffix in axes[0][0].runs):
        paths_rad = np.transpose([_path_rad(tape, max(map(len, tapes))) for tape in tapes])
        if hit := clearance.first_collision(signs * (origins_rad + paths_rad) + offsets_rad):
            yield Finding(
                "links_collide",
                f"In {path}, {hit.names[0]} hits {hit.names[1]} {hit.row / tapes[0].rate_hz:.2f} s into the {kind}.",
                "Make the motion smaller. If the limb does not stand as in the model, correct [cad]'s sign and offset.",
            )
            return


def _path_rad(tape: Tape, rows: int) -> Floats:
    """From its origin, to which it returns. In velocity mode, it goes on from its last position."""
    is_given, travelled_rad = np.isfinite(tape.position_rad), np.cumsum(tape.velocity_rad_s) / tape.rate_hz
    last = np.maximum.accumulate(np.where(is_given, np.arange(len(tape)), 0))
    return np.pad(np.nan_to_num(tape.position_rad[last]) + travelled_rad - travelled_rad[last], (1, rows - len(tape)))
