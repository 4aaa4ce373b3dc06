"""Which twin and which gains each joint gets, from the flags and the model."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import mujoco

from acquire.backends.model_file import hinges_of
from acquire.backends.mounting import check_hinge
from acquire.backends.wiring import Wiring, wiring_of
from acquire.errors import BadInput
from acquire.export.laws import chosen_law
from acquire.export.opened import OpenedTwin
from acquire.export.simulators import Simulator
from acquire.plan.options import matching
from acquire.twin.reduced import Law


@dataclass(frozen=True)
class Wish:
    """One `--joint`."""

    pattern: str
    files: list[Path]  # The twin, and then more of its part.
    gains: Mapping[str, float | None]  # As the board is given them.


@dataclass(frozen=True)
class Choice:
    joint: str
    twin: OpenedTwin
    same_part: tuple[OpenedTwin, ...]
    law: Law  # At the joint.
    before: Wiring
    notes: list[str]

    @property
    def on_board(self) -> Law:
        return self.law.times(1 / self.twin.actuator.torque_scale)


def choices(wishes: Sequence[Wish], spec: mujoco.MjSpec, model: mujoco.MjModel, simulator: Simulator) -> list[Choice]:
    opened = functools.cache(OpenedTwin)
    twins = {file.resolve(): opened(file) for wish in reversed(wishes) for file in wish.files}
    for twin in twins.values():
        twin.check_fit_for_a_robot()
    chosen = []
    for joint, wish in _by_joint(wishes, spec).items():
        twin, *listed = (twins[file.resolve()] for file in wish.files)
        named = [other for other in twins.values() if twin.saved.part and other.saved.part == twin.saved.part]
        same_part = tuple(other for other in dict.fromkeys([*listed, *named]) if other is not twin)
        has_gains = (wish.gains["kp_nm_rad"], wish.gains["kd_nm_s_rad"]) != (None, None)
        before = wiring_of(model, joint)
        if simulator == "mjx" and has_gains and before.position_control is None:
            raise BadInput(
                f"--for mjx keeps the model's controls, and {joint} has no position actuator to take these gains. "
                "Give it one, or leave the gains out."
            )
        adds_loop = simulator == "mujoco" or (simulator != "mjx" and (has_gains or not before.actuators))
        law, notes = chosen_law(model, joint, before, twin, wish.gains, adds_loop=adds_loop)
        if not (adds_loop or before.actuators):
            notes.append("It has no actuator, and gets none, since that would change the controls.")
        chosen.append(Choice(joint, twin, same_part, law, before, notes))
    return chosen


def _by_joint(wishes: Sequence[Wish], spec: mujoco.MjSpec) -> dict[str, Wish]:
    """A name goes before a pattern, and a later pattern before an earlier one."""
    hinges, found = hinges_of(spec), dict[str, Wish]()
    for wish in wishes:
        is_pattern = wish.pattern not in hinges and set(wish.pattern) & set("*?[")
        for joint in matching("joint", wish.pattern, hinges) if is_pattern else [wish.pattern]:
            check_hinge(spec, joint)
            if joint not in found or found[joint].pattern != joint:
                found[joint] = wish
    if unused := [wish.pattern for wish in wishes if wish not in found.values()]:
        raise BadInput(
            f"--joint {unused[0]}: another --joint takes each of its hinges. Give it later, or leave it out."
        )
    return found
