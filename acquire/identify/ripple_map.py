"""The ripple within the fit. It has too many parameters to try one by one, and makes a slow replay chaotic.

So it is applied at the measured angle. The replay is then nearly linear in it, and a model of the loop as a mass,
a spring and a damper gives the effect of every harmonic in one pass.
"""

import math
from collections.abc import Sequence

import numpy as np

from acquire.backends.kernel import compiled
from acquire.data.signals import Signals
from acquire.model.actuator import Actuator, Controller
from acquire.model.joint import Joint
from acquire.model.plant import Plant
from acquire.model.term import Stage
from acquire.model.terms.ripple import MOST_HARMONICS, TABLE_SIZE, Ripple
from acquire.plan.tape import Floats

SLIDING_RAD_S = 0.005
_ROWS_PER_CYCLE = 4
_SLOW_SHARE = 0.25  # Of the time in motion, what must be slow enough to show a harmonic.
_SMOOTH_SHAPES, _MOST_TURNS = 5, 3


def highest_order(signals: Sequence[Signals], controller: Controller) -> int:
    """The highest that the rate and the encoder's steps can resolve."""
    steps_rad = np.concatenate([np.abs(run.speed_rad_s[np.abs(run.cmd_rad_s) > 0]) * run.step_s for run in signals])
    step_rad = max(np.quantile(steps_rad, _SLOW_SHARE) if len(steps_rad) else math.inf, controller.position_step_rad)
    return min(MOST_HARMONICS, int(math.tau * controller.output_per_rotor / (_ROWS_PER_CYCLE * step_rad)))


def waves_at(rotor_rad: Floats, waves: int) -> Floats:
    phases_rad = np.outer(rotor_rad, np.arange(1, waves // 2 + 1))
    return np.dstack([np.sin(phases_rad), np.cos(phases_rad)]).reshape(len(rotor_rad), waves)


class SmoothShapes:
    """Within a few turns of the rotor, some sums of waves are as smooth as gravity or a spring, and trade against them.

    So they must act as those do. Their slopes are replayed, and they act at the twin's own angle: at the measured one,
    a ripple that cancelled a false gravity would pull the twin toward the log.
    """

    def __init__(self, low_rad: float, high_rad: float, waves: int) -> None:
        count = _SMOOTH_SHAPES if waves and high_rad - low_rad <= _MOST_TURNS * math.tau else 0
        self._span_rad, across = (low_rad, high_rad + 1e-9), np.linspace(-1, 1, 8 * _MOST_TURNS * MOST_HARMONICS)
        table = waves_at(np.linspace(*self._span_rad, len(across)), waves) / math.sqrt(len(across))
        shapes, to_powers = np.linalg.qr(np.vander(across, count, increasing=True) / math.sqrt(len(across)))
        overlaps = table.T @ shapes
        self.waves = np.linalg.solve(table.T @ table + 1e-5 * np.eye(waves), overlaps)  # A column for each shape.
        self.shares = np.linalg.solve(overlaps.T @ self.waves + 1e-4 * np.eye(count), overlaps.T)  # Of each, in a wave.
        self._powers = np.linalg.solve(to_powers, overlaps.T)

    def stiffness_nm_rad(self, ripple: Ripple, rotor_rad: Floats) -> Floats:
        """Of the ripple's smooth part."""
        smooth_nm = np.polynomial.Polynomial([*self._powers @ ripple.waves_nm, 0.0], self._span_rad)
        return np.asarray(smooth_nm.deriv()(rotor_rad)) / ripple.output_per_rotor


def mean_ripple_nm(ripple: Ripple, rotor_rad: Floats) -> Floats:
    """On the way to each of these angles from the one before."""
    table_nm, places = ripple.table_nm(), rotor_rad * (TABLE_SIZE / math.tau)
    work = np.cumsum(np.r_[0.0, table_nm[1:] + table_nm[:-1]]) / 2
    moved = np.diff(places, prepend=places[0])
    middle, half = places - moved / 2, np.maximum(np.abs(moved) / 2, 1.0)
    before, after = (np.interp(end % TABLE_SIZE, np.arange(len(work)), work) for end in (middle - half, middle + half))
    mean_nm: Floats = (after - before) / (2 * half)
    return mean_nm


def friction_slope_nm_s_rad(actuator: Actuator, speeds_rad_s: Floats) -> Floats:
    """How friction changes with speed in steady sliding. Where it falls, it takes damping from the loop."""
    tried_rad_s, frictions_nm = np.geomspace(SLIDING_RAD_S, 100.0, 50), []
    plant = Plant([term for term in actuator.terms if term.stage == Stage.TORQUES], Joint(0.0, 1.0))
    for speed_rad_s in np.repeat(tried_rad_s, 2).tolist():  # The first long step settles the terms' states.
        plant.joint.speed_rad_s = speed_rad_s
        plant.joint.angle_rad = plant.joint.output_rad = plant.joint.gear_nm = 0.0
        plant.step(0.0, 1.0)
        frictions_nm.append(plant.joint.friction_nm + plant.joint.viscous_nm)
    return np.interp(np.abs(speeds_rad_s), tried_rad_s, np.gradient(frictions_nm[1::2], tried_rad_s))


@compiled
def add_responses(rows: Floats, first_bin: int, inertia_kg_m2: float, state: Floats, by_bin: Floats) -> None:
    """Add the change of position and of torque that each wave of 1 N·m makes, in each bin's last columns.

    `state` carries each wave's change of position and of speed on from one call to the next.
    """
    waves = state.shape[1]
    pushes_nm, change_rad, change_rad_s = np.empty(waves), state[0], state[1]
    for row in rows:
        span_s, middle_rad, moved_rad, kp, kd, damping, slides, kept_share, at_bin, per_rad, per_nm = row
        if slides:
            _fill_waves(pushes_nm, middle_rad, max(abs(moved_rad) / 2, 1e-6))
            resisting = span_s * ((kd + damping) / 2 + kp * span_s / 4)
            gain = 1.0 / (inertia_kg_m2 + resisting)
            for wave in range(waves):
                impulse = (inertia_kg_m2 - resisting) * change_rad_s[wave]
                after_rad_s = gain * (impulse - span_s * (pushes_nm[wave] + kp * change_rad[wave]))
                change_rad[wave] += span_s * 0.5 * (change_rad_s[wave] + after_rad_s)
                change_rad_s[wave] = after_rad_s
        else:
            change_rad_s[:] = 0.0
        positions, torques = by_bin[int(at_bin) - first_bin, 0, -waves:], by_bin[int(at_bin) - first_bin, 1, -waves:]
        for wave in range(waves):
            positions[wave] += per_rad * change_rad[wave]
            torques[wave] -= per_nm * (kp * change_rad[wave] + kd * change_rad_s[wave])
        if kept_share < 1.0:  # The shaft was reset.
            state *= kept_share


@compiled
def _fill_waves(waves: Floats, middle_rad: float, half_rad: float) -> None:
    """The mean of each order's sine and cosine, over this much to either side."""
    turn, widen = complex(math.cos(middle_rad), math.sin(middle_rad)), complex(math.cos(half_rad), math.sin(half_rad))
    wave = width = complex(1.0, 0.0)
    for order in range(1, len(waves) // 2 + 1):
        wave, width = wave * turn, width * widen
        share = width.imag / (order * half_rad)
        waves[2 * order - 2], waves[2 * order - 1] = share * wave.imag, share * wave.real
