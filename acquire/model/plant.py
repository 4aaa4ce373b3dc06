"""The mechanics of one joint, at the true output shaft."""

import math
import random

from acquire.plan.station import Sim

_WANDER_TIME_S = 0.5
_STOP_DAMPING_RATIO = 0.3


class Plant:
    """One inertia with friction that really sticks, gravity, cogging and a compliant stop.

    The output sits behind the gear's play, where the encoder cannot see it. Its motion within the play
    is followed, and does not act back on the rotor.
    """

    def __init__(self, sim: Sim, output_per_rotor: float, rng: random.Random) -> None:
        self.sim = sim
        self.external_nm = 0.0
        self.forced_rad_s: float | None = None  # Something stronger than the motor has hold of the shaft.
        self.angle_rad = sim.start_rad
        self.speed_rad_s = 0.0
        self._rotor_rev_per_rad = 1.0 / (math.tau * output_per_rotor)
        self._output_per_rotor = output_per_rotor
        self.rotor_kg_m2 = sim.inertia_kg_m2 * output_per_rotor**2
        self.rotor_rev = self.angle_rad * self._rotor_rev_per_rad
        self.rotor_rev_s = 0.0
        self.output_rad = self.angle_rad
        self._output_rad_s = 0.0
        self._rng = rng
        self._wander = rng.gauss(0.0, 1.0)
        self._friction_share = 1.0
        # Each harmonic's phase is fixed by its order, so that a plant is the same in every run.
        self._cogging = [(order / output_per_rotor, amplitude_nm, order) for order, amplitude_nm in sim.cogging]
        self._stop_side = math.copysign(1.0, sim.stop_rad - sim.start_rad) if sim.stop_rad is not None else 0.0
        self._stop_damping = 2 * _STOP_DAMPING_RATIO * math.sqrt(sim.stop_stiffness_nm_rad * sim.inertia_kg_m2)

    @property
    def output_in_rotor_rev(self) -> float:
        return self.output_rad * self._rotor_rev_per_rad

    def age(self, span_s: float) -> None:
        """Let friction wander about its mean, so that no two runs meet the same."""
        kept = math.exp(-span_s / _WANDER_TIME_S)
        self._wander = kept * self._wander + math.sqrt(1.0 - kept * kept) * self._rng.gauss(0.0, 1.0)
        self._friction_share = max(0.1, 1.0 + self.sim.friction_wander * self._wander)

    def step(self, rotor_torque_nm: float, step_s: float) -> None:
        sim, angle_rad, speed_rad_s = self.sim, self.angle_rad, self.speed_rad_s
        load_nm = self.external_nm
        if sim.gravity_nm:
            load_nm -= sim.gravity_nm * math.sin(angle_rad - sim.gravity_bottom_rad)
        torque_nm = rotor_torque_nm / self._output_per_rotor + load_nm - sim.viscous_nm_s_rad * speed_rad_s
        for per_rad, amplitude_nm, phase_rad in self._cogging:
            torque_nm -= amplitude_nm * math.sin(per_rad * angle_rad + phase_rad)
        if sim.stop_rad is not None and (depth_rad := (angle_rad - sim.stop_rad) * self._stop_side) > 0.0:
            push_nm = sim.stop_stiffness_nm_rad * depth_rad + self._stop_damping * speed_rad_s * self._stop_side
            torque_nm -= self._stop_side * max(0.0, push_nm)
        friction_nm = sim.coulomb_nm * self._friction_share
        if sim.weakening_nm:
            friction_nm += sim.weakening_nm * math.exp(-abs(speed_rad_s) / sim.weakening_rad_s)
        per_nm = step_s / sim.inertia_kg_m2
        speed_rad_s = _slowed(speed_rad_s + torque_nm * per_nm, friction_nm * per_nm)
        if self.forced_rad_s is not None:
            speed_rad_s = self.forced_rad_s
        self.speed_rad_s = speed_rad_s
        self.angle_rad = angle_rad + speed_rad_s * step_s
        self.rotor_rev = self.angle_rad * self._rotor_rev_per_rad
        self.rotor_rev_s = speed_rad_s * self._rotor_rev_per_rad
        if sim.backlash_rad:
            self._move_output(load_nm * per_nm, sim.output_drag_nm * per_nm, step_s)
        else:
            self.output_rad = self.angle_rad

    def _move_output(self, gained_rad_s: float, drag_rad_s: float, step_s: float) -> None:
        self._output_rad_s = _slowed(self._output_rad_s + gained_rad_s, drag_rad_s)
        self.output_rad += self._output_rad_s * step_s
        play_rad = self.output_rad - self.angle_rad
        if abs(play_rad) > self.sim.backlash_rad / 2:
            self.output_rad = self.angle_rad + math.copysign(self.sim.backlash_rad / 2, play_rad)
            self._output_rad_s = self.speed_rad_s


def _slowed(speed_rad_s: float, by_rad_s: float) -> float:
    """Friction takes speed away, and never reverses it."""
    if speed_rad_s > by_rad_s:
        return speed_rad_s - by_rad_s
    return speed_rad_s + by_rad_s if speed_rad_s < -by_rad_s else 0.0
