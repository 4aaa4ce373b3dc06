"""Playing a run's logged commands into a MuJoCo scene, behind the simulator's own moteus controller."""

import copy
import math
from dataclasses import dataclass
from typing import NamedTuple

import mujoco
import numpy as np

from acquire.analysis.twin.scene import Scene
from acquire.evidence.record import Record
from acquire.evidence.run import Run, conversion_of, sampled_s
from acquire.model.drive import Drive, IdealDrive, Motor
from acquire.model.encoder import Encoder
from acquire.model.servo import EVERYDAY_STEP_S, Servo, ServoCommand
from acquire.model.settings import factory_settings, torque_constant_nm_a
from acquire.plan.tape import Floats
from acquire.protocol import modes
from acquire.protocol.frames import Command

_FINE_ENCODER_COUNTS = 2**30  # Real noise dithers the counts away. With none, they would ring.
_WINDING_TIME_S = 0.001  # L/R, for a board that does not tell.
_SLOW_FILTER_HZ = 400.0  # Faster filters and current loops need a shorter step.
_CLOCK_FROM_S = 3.0


@dataclass(frozen=True)
class Twin:
    scene: Scene
    current_loop: bool
    torque_scale: float = 1.0  # True torque over the board's estimate.


class Replayed(NamedTuple):
    """What the twin's board would have replied in each row. NaN from where the twin blew up."""

    position_rad: Floats
    torque_nm: Floats


class _Joint:
    """A scene as the controller's `Shaft`."""

    def __init__(self, scene: Scene, output_per_rotor: float, angle_rad: float) -> None:
        mujoco.set_mju_user_warning(lambda _: None)  # Or it would write a log file into the user's folder.
        self._model = model = copy.copy(scene.compiled) or mujoco.MjModel.from_xml_string(scene.text)
        self.data = mujoco.MjData(model)
        joint, state = model.joint(scene.joint), self.data.joint(scene.joint)
        # Through a memoryview, one number costs a third of what it does through numpy.
        self._angle, self._speed, self._torque = state.qpos.data, state.qvel.data, state.qfrc_applied.data
        self._friction, self._coulomb_nm = joint.frictionloss.data, float(joint.frictionloss[0])
        numbers = {model.numeric(index).name: model.numeric(index).data.tolist() for index in range(model.nnumeric)}
        self._weakening = numbers.get("weakening")
        self._ripple = np.reshape(numbers.get("ripple", []), (-1, 3)).tolist()
        self._nm_per_rotor_nm = scene.sign / output_per_rotor
        self._rotor_rev_per_rad, self._offset_rad = self._nm_per_rotor_nm / math.tau, scene.offset_rad
        self._step_s = 0.0
        self.rotor_kg_m2 = float(joint.M0[0]) * output_per_rotor**2
        self._angle[0] = scene.sign * angle_rad + scene.offset_rad
        self.rotor_rev, self.rotor_rev_s = angle_rad / math.tau / output_per_rotor, 0.0

    @property
    def output_in_rotor_rev(self) -> float:
        """The terms were fitted to whatever the encoder saw, so the twin's sits on the driven joint."""
        return self.rotor_rev

    def step(self, rotor_torque_nm: float, step_s: float) -> None:
        if step_s != self._step_s:
            self._model.opt.timestep = self._step_s = step_s
        torque_nm, angle_rad = rotor_torque_nm * self._nm_per_rotor_nm, self._angle[0]
        for per_rad, amplitude_nm, phase_rad in self._ripple:
            torque_nm -= amplitude_nm * math.sin(per_rad * angle_rad + phase_rad)
        if self._weakening:
            slope_nm_s_rad, until_rad_s = self._weakening
            self._friction[0] = self._coulomb_nm - slope_nm_s_rad * min(abs(self._speed[0]), until_rad_s)
        self._torque[0] = torque_nm
        mujoco.mj_step(self._model, self.data)
        self.rotor_rev = (self._angle[0] - self._offset_rad) * self._rotor_rev_per_rad
        self.rotor_rev_s = self._speed[0] * self._rotor_rev_per_rad


def _settings(record: Record) -> dict[str, float]:
    """The board's own. Its sign and offset are in the logged positions already."""
    board = record["board"]
    stored = {key: math.nan if value is None else value for key, value in board["settings"].items()}
    settings = factory_settings(board["firmware"]) | stored
    source = f"motor_position.sources.{int(settings['motor_position.output.source'])}"
    if "servo.pid_dq.kp" in stored and "servo.pid_dq_hz" not in stored:
        settings.pop("servo.pid_dq_hz", None)
    settings.setdefault(f"{source}.pll_filter_hz", _SLOW_FILTER_HZ)
    return settings | {
        "motor_position.output.sign": 1,
        "motor_position.output.offset": 0.0,
        f"{source}.cpr": _FINE_ENCODER_COUNTS,
    }


def _servo(record: Record, twin: Twin, joint: _Joint) -> Servo:
    settings = _settings(record)
    # Calibration sets the current loop's gains in the ratio of the winding's inductance to its resistance.
    tuned_s = settings.get("servo.pid_dq.kp", 0.0) / (settings.get("servo.pid_dq.ki") or math.inf)
    resistance_ohm = settings["motor.resistance_ohm"]
    inductance_h = settings.get("motor.inductance_q_H") or resistance_ohm * (tuned_s or _WINDING_TIME_S)
    motor = Motor(torque_constant_nm_a(settings) * twin.torque_scale, resistance_ohm, inductance_h)
    drive = (Drive if twin.current_loop else IdealDrive)(motor, record["preflight"]["voltage_v"])
    fastest_hz = max(
        _SLOW_FILTER_HZ, *(value for key, value in settings.items() if key.endswith(("filter_hz", "dq_hz")))
    )
    step_s = EVERYDAY_STEP_S * _SLOW_FILTER_HZ / fastest_hz
    if twin.current_loop:
        step_s = min(step_s, motor.longest_step_s(joint.rotor_kg_m2))
    return Servo(settings, record["board"]["firmware"], Encoder(joint.rotor_rev), drive, step_s)


def _clock_rate(run: Run) -> float:
    """The board's seconds to one of the host's. In velocity mode it sets the distance."""
    answered = run.raw["replied"]
    t_s, board_ms = run.t_s[answered], run.raw["board_ms"][answered].astype(np.int64)
    if t_s[-1] < _CLOCK_FROM_S:
        return 1.0
    return float(np.polyfit(t_s, (board_ms - board_ms[0]) % 2**32 / 1000, 1)[0])


def replay(run: Run, twin: Twin) -> Replayed:
    """From rest, where the run began. A command whose reply was lost is taken to have arrived."""
    record, conversion = run.record, conversion_of(run.record)
    output_per_rotor = record["station"]["frame"]["board_ratio"] * conversion.output_per_board
    joint = _Joint(twin.scene, output_per_rotor, float(run.position_rad[np.isfinite(run.position_rad)][0]))
    servo, clock_rate = _servo(record, twin, joint), _clock_rate(run)
    sent = {name: value for name, value in record["sent"].items() if value is not None and hasattr(ServoCommand, name)}
    t_s = sampled_s(run)
    spans_s = np.diff(t_s, prepend=t_s[0])
    commands = np.column_stack([run.raw[f"cmd_{name}"] for name in Command._fields])
    replies = np.full((len(spans_s), 2), np.nan)
    blown_up = joint.data.warning[mujoco.mjtWarning.mjWARN_BADQACC]
    for row, (span_s, mode) in enumerate(zip(spans_s.tolist(), run.raw["cmd_mode"].tolist(), strict=True)):
        servo.advance(span_s, joint, clock_rate)
        if blown_up.number:
            break
        replies[row] = servo.position_rev, servo.torque_nm(servo.drive.current_a)
        if mode == modes.POSITION:
            servo.obey(ServoCommand(mode, *commands[row].tolist(), **sent))
        elif mode == modes.STOPPED:
            servo.obey(ServoCommand())
    return Replayed(replies[:, 0] * conversion.rad_per_rev, replies[:, 1] * conversion.output_nm_per_board_nm)
