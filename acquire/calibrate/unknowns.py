"""All that is fitted, as one vector that is 0 where the fit starts, and counts in the spreads of its prior."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import mujoco
import numpy as np
import scipy

from acquire.calibrate.dynamics import Dynamics
from acquire.calibrate.links import LINK_FIGURES, Link
from acquire.calibrate.robot import Robot
from acquire.plan.tape import Floats
from acquire.twin.reduced import Law
from acquire.twin.schema import SavedTwin

# A gear's friction may go with the torque on either side of it, which differ by what the rotor takes.
JOINT_FIGURES = 7
ARMATURE, DAMPING, FRICTION, LOAD_FRICTION, MOTOR_FRICTION, BREAKAWAY, BIAS = range(JOINT_FIGURES)
TWIN_TERMS = {ARMATURE: "actuator_inertia", DAMPING: "viscous", FRICTION: "coulomb", LOAD_FRICTION: "load_friction"}
_BIAS_SD_RAD, _LOAD_SDS = 0.03, (0.15, 0.03)
_USUAL_DELAY_S, _DELAY_SD_S, _LONGEST_DELAY_S = 0.005, 0.02, 0.1
_UNIT_TO_UNIT = {ARMATURE: 0.1, DAMPING: 0.5, FRICTION: 0.5, LOAD_FRICTION: 0.5}  # A bench's motor is not the robot's.
_ARMATURE_SD, _UNDRAWN_ARMATURE_SD = 0.6, 1.5  # Of its logarithm.
_USUAL_ARMATURE_SHARE = 0.5  # Of the inertia of a joint's links.


@dataclass(frozen=True, eq=False)
class Figures:
    joints: Floats  # A row for each, from `ARMATURE` to `BIAS`.
    delay_s: float
    links: dict[int, Link]  # By body.

    @property
    def linear(self) -> Floats:
        return np.concatenate([self.joints.ravel(), [self.delay_s], *(link.linear for link in self.links.values())])

    def on(self, robot: Robot) -> mujoco.MjSpec:
        """A copy of the robot with these links and biases."""
        spec = robot.spec.copy()
        if (
            spec.compiler.settotalmass > 0
            or spec.compiler.inertiafromgeom == mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_TRUE
        ):
            for body in np.flatnonzero(robot.whole.body_mass).tolist():  # Either would overrule the corrections.
                Link.of(robot.whole, body).give_to(spec.bodies[body])
            spec.compiler.settotalmass, spec.compiler.inertiafromgeom = (
                -1,
                mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_AUTO,
            )
        for body, link in self.links.items():
            link.give_to(spec.bodies[body])
        for joint, bias_rad in zip(robot.joints, self.joints[:, BIAS], strict=True):
            spec.joint(joint).ref += np.degrees(bias_rad) if spec.compiler.degree else bias_rad
        return spec


class Unknowns:
    """The joints' figures come first, then the delay, and then the links'."""

    def __init__(
        self, robot: Robot, laws: Sequence[Law], torques_nm: Floats, twins: Mapping[str, SavedTwin], *, is_weighed: bool
    ) -> None:
        """`torques_nm` are the joints' usual ones. A robot that `is_weighed` has its base's mass fitted too."""
        model, self.robot = robot.model, robot
        base = [robot.base] if is_weighed and robot.base else []
        self.drawn = {body: Link.of(model, body) for body in (*base, *robot.links)}
        links_kg_m2 = Dynamics(robot.fixed()).inertias_kg_m2(robot.home_rad)
        self._centres, self._spreads = np.zeros((2, len(robot.joints), JOINT_FIGURES))
        # A drawing's figures for its actuators are guesses, so the logs' own sizes set how far off they may be.
        dampings = np.array([law.kd_nm_s_rad + 0.02 * law.kp_nm_rad for law in laws])
        self._centres[:, ARMATURE] = np.where(
            model.dof_armature > 0, model.dof_armature, _USUAL_ARMATURE_SHARE * np.median(links_kg_m2)
        )
        self._spreads[:, ARMATURE] = np.where(model.dof_armature > 0, _ARMATURE_SD, _UNDRAWN_ARMATURE_SD)
        self._centres[:, DAMPING], self._centres[:, FRICTION] = model.dof_damping, model.dof_frictionloss
        self._spreads[:, DAMPING], self._spreads[:, FRICTION] = dampings, torques_nm
        self._spreads[:, DAMPING:LOAD_FRICTION] += self._centres[:, DAMPING:LOAD_FRICTION]
        self._spreads[:, LOAD_FRICTION:BREAKAWAY], self._spreads[:, BREAKAWAY] = _LOAD_SDS, 0.2 * torques_nm
        self._spreads[:, BIAS] = _BIAS_SD_RAD
        for joint, twin in twins.items():
            self._start_from(robot.joints.index(joint), twin)
        self.delay_at = self._centres.size
        self.size = self.delay_at + 1 + LINK_FIGURES * len(self.drawn)

    def _start_from(self, joint: int, twin: SavedTwin) -> None:
        for figure, name in TWIN_TERMS.items():
            if (term := twin.terms.get(name)) and term.measured and term.high:
                self._centres[joint, figure] = term.measured
                share = max(_UNIT_TO_UNIT[figure], term.high / term.measured - 1)
                self._spreads[joint, figure] = share * (1.0 if figure == ARMATURE else term.measured)

    def of_joint(self, joint: int, figure: int) -> int:
        return joint * JOINT_FIGURES + figure

    def of_link(self, body: int) -> range:
        first = self.delay_at + 1 + LINK_FIGURES * list(self.drawn).index(body)
        return range(first, first + LINK_FIGURES)

    def _joints(self, scaled: Floats) -> Floats:
        moves = self._spreads * scaled[: self.delay_at].reshape(self._centres.shape)
        moves[:, ARMATURE] = self._centres[:, ARMATURE] * np.expm1(moves[:, ARMATURE])
        return self._centres + moves

    def figures(self, scaled: Floats) -> Figures:
        links = {body: link.changed(scaled[self.of_link(body)]) for body, link in self.drawn.items()}
        return Figures(self._joints(scaled), _USUAL_DELAY_S + _DELAY_SD_S * float(scaled[self.delay_at]), links)

    def slopes(self, scaled: Floats) -> Floats:
        """Of `Figures.linear`."""
        by_link = (
            scipy.optimize.approx_fprime(
                scaled[self.of_link(body)], lambda own, link=link: link.changed(own).linear, 1e-6
            )
            for body, link in self.drawn.items()
        )
        by_joint = self._spreads.copy()
        by_joint[:, ARMATURE] *= self._joints(scaled)[:, ARMATURE]
        return np.asarray(scipy.linalg.block_diag(np.diag(np.append(by_joint, _DELAY_SD_S)), *by_link))

    @property
    def bounds(self) -> tuple[Floats, Floats]:
        least = np.zeros(self._centres.shape)
        least[:, ARMATURE], least[:, BIAS] = -np.inf, -np.inf
        lows, highs = np.full(self.size, -np.inf), np.full(self.size, np.inf)
        lows[: self.delay_at] = ((least - self._centres) / self._spreads).ravel()
        lows[self.delay_at], highs[self.delay_at] = (np.array([0.0, _LONGEST_DELAY_S]) - _USUAL_DELAY_S) / _DELAY_SD_S
        return lows, highs
