"""Joints that should be alike, and the one that stands out."""

import statistics
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from acquire.calibrate.robot import Robot
from acquire.twin.measurement import Measurement
from acquire.twin.reduced import Law

# Times the others' median. Healthy motors of one kind differ by a fifth or so.
_OVER_ITS_KIND, _AND_OVER_ITS_MIRRORS, _OVER_ITS_MIRRORS = 1.35, 1.25, 1.6
_SURELY = 1.15  # Its interval must be this far off too.
_FEWEST_OF_A_KIND = 2
_SAME_MASS = 0.03


def odd_joints(robot: Robot, laws: Sequence[Law], terms: Sequence[Mapping[str, Measurement]]) -> dict[str, str]:
    """By name, how each stands out."""
    findings = ((name, " ".join(_oddities(robot, laws, terms, joint))) for joint, name in enumerate(robot.joints))
    return {name: words for name, words in findings if words}


def _oddities(
    robot: Robot, laws: Sequence[Law], terms: Sequence[Mapping[str, Measurement]], joint: int
) -> Iterator[str]:
    """Those of its kind have its gains and its drawn armature. Its mirrors also have its place in another limb."""
    model, carried_kg = robot.model, robot.carries @ robot.model.body_mass
    depths = robot.carries[:, model.jnt_bodyid].sum(axis=0)
    kind = [
        other
        for other, law in enumerate(laws)
        if other != joint and law == laws[joint] and model.dof_armature[other] == model.dof_armature[joint]
    ]
    mirrors = [
        other
        for other in kind
        if depths[other] == depths[joint] and np.isclose(carried_kg[other], carried_kg[joint], _SAME_MASS)
    ]

    def usual(name: str, others: Sequence[int]) -> float:
        values = [value for other in others if (value := terms[other][name].value) and terms[other][name].measured]
        return statistics.median(values) if values and 2 * len(values) >= len(others) else np.nan

    for name in ("friction", "armature"):
        term, in_mirrors = terms[joint][name], usual(name, mirrors)
        if not (term.measured and term.low and term.high):
            continue
        in_kind = usual(name, kind) if name == "friction" and len(kind) >= _FEWEST_OF_A_KIND else np.nan
        is_odd = term.measured > _OVER_ITS_MIRRORS * in_mirrors
        is_odd |= term.measured > _OVER_ITS_KIND * in_kind and (
            not mirrors or term.measured > _AND_OVER_ITS_MIRRORS * in_mirrors
        )
        others = in_mirrors if mirrors else in_kind
        is_light = name == "armature" and term.measured * _OVER_ITS_MIRRORS < others and term.high * _SURELY < others
        if is_light or (is_odd and term.low > _SURELY * others):
            yield f"Its {name} is {term.measured:.3g} {term.unit}, and that of the joints like it is {others:.3g}."
