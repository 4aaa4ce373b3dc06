"""The simulators that `apply` writes for, and what each of them lacks."""

import re
from collections.abc import Iterator
from typing import Literal

import mujoco

from acquire.backends.mounting import stepping_of
from acquire.errors import BadInput

Simulator = Literal["mujoco", "mjx", "mjlab", "isaaclab"]
_COMMON_GAINS = {"mjGAIN_FIXED", "mjGAIN_AFFINE", "mjGAIN_MUSCLE"}
_INTEGRATORS = {"mjx": ("euler", "rk4", "implicitfast"), "mjlab": ("euler", "implicitfast")}


def check_supported(model: mujoco.MjModel, simulator: Simulator) -> None:
    """Of what the user's own model has. Nothing that `apply` adds is lacking."""
    if simulator != "mujoco" and (lacks := list(_lacking(model, simulator))):
        raise BadInput(f"--for {simulator}: the model has what that simulator lacks. " + " ".join(lacks))


def as_read_by(simulator: Simulator, text: str) -> str:
    """MuJoCo labels an actuator's one control, and the releases that others pin refuse that label."""
    return text if simulator == "mujoco" else re.sub(r'(<general [^>]*?)input="\w+" ?', r"\1", text)


def _lacking(model: mujoco.MjModel, simulator: Simulator) -> Iterator[str]:
    gains = {mujoco.mjtGain(kind).name for kind in model.actuator_gaintype}
    if "mjGAIN_PID" in gains:
        yield "Use position actuators in place of pid ones. If acquire apply wrote this model, give its original."
    if simulator == "isaaclab":  # It takes the links and the joints, and has a solver of its own.
        return
    option, integrator = model.opt, stepping_of(model.opt).integrator
    if integrator not in _INTEGRATORS[simulator]:
        yield f'Use integrator="implicitfast" in place of {integrator}.'
    if option.solver == mujoco.mjtSolver.mjSOL_PGS:
        yield 'Use solver="Newton" in place of PGS.'
    if model.nplugin:
        yield "Remove its plugins."
    if simulator == "mjlab":
        return
    if others := gains - _COMMON_GAINS - {"mjGAIN_PID"}:
        yield f"Replace its actuators of the type {', '.join(sorted(others)).replace('mjGAIN_', '').lower()}."
    if model.nflex:
        yield "Remove its flexes."
    if integrator == "implicitfast" and (option.density or option.viscosity or option.wind.any()):
        yield 'Remove its density, viscosity and wind, or use integrator="Euler".'
    if model.actuator_delay.any():
        yield "Remove the delay of its other actuators, which MJX would ignore, or give them twins too."
