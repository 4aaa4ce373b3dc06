"""Each joint's balance of torques over a motion: what its loop gave, against what the figures say that it needed.

What is left over goes through the joint's own closed loop. To first order, that is how far a replay would miss.
"""

import dataclasses
import functools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy

from acquire.calibrate.dynamics import Dynamics
from acquire.calibrate.motion import Motion
from acquire.calibrate.robot import Robot
from acquire.calibrate.unknowns import ARMATURE, BIAS, Figures, Unknowns
from acquire.data.log import Log
from acquire.plan.tape import Floats

FADING_RAD_S = 0.15  # Of the breakaway. Logs of a whole robot seldom show it, so it is not fitted.
_ROW_S, _FINEST_ROW_S = 0.005, 0.001
_SMOOTHING_S = 0.004  # The σ of a Gaussian.
_STICKING_RAD_S = 0.05
_NEAR_A_LIMIT_RAD = 0.01
_NUDGE_RAD, _NUDGE_S = 1e-4, 5e-4
_BIAS_EVERY_ROWS = 3
_LEAST_DAMPING_RATIO = 0.5


class Balance(NamedTuple):
    joint: int
    unknowns: list[int]
    table_rad: Floats  # For each row, the miss, and then its slope by each of `Figures.linear` that `unknowns` names.


class Smoothed:
    """A motion on an even grid. Each line has a row for each time, and a column for each joint."""

    def __init__(self, motion: Motion, robot: Robot, late_s: float) -> None:
        self._motion, self._late_s = motion, late_s
        self._fine_s = fine_s = max(motion.row_s, _FINEST_ROW_S)
        self._every, self._width = max(1, int(_ROW_S / fine_s + 0.01)), max(0.7, _SMOOTHING_S / fine_s)
        self.row_s, self.logs = fine_s * self._every, motion.on_grid(fine_s, late_s)
        angles_rad = np.transpose([log.position_rad for log in self.logs])
        speeds_rad_s = np.gradient(angles_rad, fine_s, axis=0)
        accels_rad_s2 = np.pad(np.diff(angles_rad, 2, axis=0), ((1, 1), (0, 0))) / fine_s**2
        self.states = np.stack([self.smooth(line) for line in (angles_rad, speeds_rad_s, accels_rad_s2)], axis=1)
        speeds_rad_s = scipy.ndimage.gaussian_filter1d(speeds_rad_s, self._width, 0, mode="nearest")
        self.ways = self.smooth(np.sign(speeds_rad_s))
        self.near_rest = self.smooth(np.sign(speeds_rad_s) * np.exp(-np.abs(speeds_rad_s) / FADING_RAD_S))
        lows_rad, highs_rad = robot.ranges_rad
        is_sound = (angles_rad > lows_rad + _NEAR_A_LIMIT_RAD) & (angles_rad < highs_rad - _NEAR_A_LIMIT_RAD)
        is_sound &= np.all([log.scored for log in self.logs], axis=0)[:, None]
        is_sound = scipy.ndimage.minimum_filter1d(is_sound, 3 + 2 * round(3 * self._width), 0, mode="constant")
        # At rest, friction is whatever it needs to be, and so says nothing.
        self.weights = (is_sound * speeds_rad_s**4 / (speeds_rad_s**4 + _STICKING_RAD_S**4))[:: self._every]

    def smooth(self, lines: Floats) -> Floats:
        return np.asarray(scipy.ndimage.gaussian_filter1d(lines, self._width, 0, mode="nearest")[:: self._every])

    @functools.cached_property
    def given_nm(self) -> Floats:
        return self._by_the_law(self.logs)

    @property
    def given_per_delay_nm_s(self) -> Floats:
        later_nm = self._by_the_law(self._motion.on_grid(self._fine_s, self._late_s + _NUDGE_S))
        return (later_nm - self.given_nm) / _NUDGE_S

    def _by_the_law(self, logs: list[Log]) -> Floats:
        """A logged torque may be filtered, late, or in another scale, and the model is to run on the law."""
        return self.smooth(
            np.transpose([dataclasses.replace(log, torque_nm=np.array(np.nan)).counted_nm for log in logs])
        )

    def own_columns(self, joint: int, links_nm: Floats) -> Floats:
        """The torque for a unit of each of a joint's figures, but for its bias."""
        ways = self.ways[:, joint]
        loads_nm = np.abs([links_nm, self.given_nm[:, joint]])
        return np.column_stack([*self.states[:, :0:-1, joint].T, ways, *(ways * loads_nm), self.near_rest[:, joint]])

    def as_misses_rad(self, joint: int, torques_nm: Floats, inertia_kg_m2: float) -> Floats:
        kp, kd = (float(np.median(line)) for line in self.logs[joint].commands[3:5])
        damping = max(kd, 2 * _LEAST_DAMPING_RATIO * np.sqrt(kp * inertia_kg_m2))
        loop = scipy.signal.bilinear([1.0], [inertia_kg_m2, damping, kp], 1 / self.row_s)
        return np.asarray(scipy.signal.lfilter(*loop, torques_nm * self.weights[:, joint, None], axis=0))


def balances(smoothed: Smoothed, unknowns: Unknowns, figures: Figures, dynamics: Dynamics) -> Iterator[Balance]:
    robot, states = unknowns.robot, smoothed.states
    links_nm, by_link = dynamics.needed_nm(states), dynamics.slopes(states, robot.carries, robot.links)
    by_bias, by_delay = _by_bias(states, links_nm, dynamics), -smoothed.given_per_delay_nm_s
    inertias_kg_m2 = dynamics.inertias_kg_m2(states[:, 0].mean(axis=0)) + figures.joints[:, ARMATURE]
    is_coupled = robot.carries @ robot.carries.T > 0
    for joint, own in enumerate(figures.joints):
        columns = smoothed.own_columns(joint, links_nm[:, joint])
        bodies = [body for body in robot.links if robot.carries[joint, body]]
        others = np.flatnonzero(is_coupled[joint]).tolist()
        table_nm = np.column_stack(
            [
                links_nm[:, joint] + columns @ own[:BIAS] - smoothed.given_nm[:, joint],
                columns,
                by_bias[:, joint, others],
                by_delay[:, joint],
                *(by_link[joint, body] for body in bodies),
            ]
        )
        places = [unknowns.of_joint(joint, figure) for figure in range(BIAS)]
        places += [*(unknowns.of_joint(other, BIAS) for other in others), unknowns.delay_at]
        places += [place for body in bodies for place in unknowns.of_link(body)]
        yield Balance(joint, places, smoothed.as_misses_rad(joint, table_nm, inertias_kg_m2[joint]))


def _by_bias(states: Floats, links_nm: Floats, dynamics: Dynamics) -> Floats:
    """For each row and each joint, how its torque changes with each joint's bias."""
    rows, joints = slice(None, None, _BIAS_EVERY_ROWS), states.shape[2]
    nudges = np.eye(joints)[:, None] * [[_NUDGE_RAD], [0.0], [0.0]]
    slopes = np.stack([links_nm[rows] - dynamics.needed_nm(states[rows] + nudge) for nudge in nudges], axis=2)
    sparse = np.arange(len(states))[rows]
    return np.asarray(scipy.interpolate.make_interp_spline(sparse, slopes / _NUDGE_RAD, 1)(np.arange(len(states))))
