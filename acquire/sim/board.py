"""One simulated board on the bus: the controller, its motor and load, and the frames that it answers."""

import collections
import functools
import math
import random
import struct
from collections.abc import Callable

from acquire.model.controllers.drive import Drive, Motor
from acquire.model.controllers.position_loop import EVERYDAY_STEP_S, recapture
from acquire.model.controllers.settings import KT_TIMES_KV
from acquire.model.heat import PHASES, ROOM_C
from acquire.plan.station import Station
from acquire.protocol import firmware, frames, modes
from acquire.protocol.encoder import encoder_facts
from acquire.sim import multiplex, registers
from acquire.sim.commissioning import board_settings, board_uuid, simulated_serial
from acquire.sim.console import SimConsole, identity_telemetry
from acquire.sim.encoder import Encoder
from acquire.sim.faults import Schedule
from acquire.sim.multiplex import Subframe
from acquire.sim.plant import SimPlant
from acquire.sim.servo import Servo, ServoCommand

_COOLING_TIME_S = 60.0
_COUNTER_AT_BOOT_MS = 2**31 - 300_000
_BOOTING_S = 0.03
_ENCODER_MEMORY_S = 0.0004  # Enough to keep a standing encoder's noise alive.
_SLICE_S = 0.01  # Heat, friction and injections are brought up to date this often.
_ASLEEP_AFTER_S = 0.1
_NOISIER_WHEN_STOPPED = 1.8
_UNDERVOLTAGE_WORDS = {0x140: 0x0480, 0x141: 0}  # What the gate driver says of a sagging supply.


class SimBoard:
    def __init__(self, station: Station, seed: int, *, serial: str | None = None, factory: bool = False) -> None:
        self.station = station
        self.serial = serial or simulated_serial(station.can_id)
        self.schedule = Schedule()
        self.on_moved: Callable[[float, float], None] | None = None  # Told the time and the output's angle.
        self.now_s = math.nan
        self._rng = random.Random(f"{seed} {self.serial}")
        self.plant = SimPlant(station.sim, station.sim.output_per_rotor or station.output_per_rotor, self._rng)
        self._flash = board_settings(station, self.serial, factory=factory)
        self._identity = self._identity_registers()
        self._silent_until_s = -math.inf
        self._boot()

    def _boot(self) -> None:
        sim = self.station.sim
        self.settings = dict(self._flash)
        encoder = Encoder(sim.encoder_noise_counts, self._rng)
        drive = Drive(Motor(KT_TIMES_KV / sim.kv_rpm_v, sim.resistance_ohm, sim.inductance_h), sim.supply_v)
        step_s = min(EVERYDAY_STEP_S, drive.motor.longest_step_s(self.plant.rotor_kg_m2))
        self.servo = Servo(self.settings, sim.firmware, encoder, drive, self.plant, step_s)
        self.home_state = self._home_at_boot
        self._of_position = {key: value for key, value in self.settings.items() if key.startswith("motor")}
        self._uptime_s = self._resting_s = 0.0
        self._delayed: collections.deque[tuple[float, ServoCommand]] = collections.deque()  # Each with when it acts.
        telemetry = identity_telemetry(sim.firmware, firmware.serial_words(self.serial), sim.family)
        actions = {
            "conf set": self._reconfigure,
            "conf write": lambda: self._flash.update(self.settings),
            "d stop": lambda: self.servo.obey(ServoCommand()),
        }
        self.console = SimConsole(self.settings, telemetry, actions)

    def reboot(self) -> None:
        self._boot()
        self._silent_until_s = self.now_s + _BOOTING_S
        self._lose_home()

    @property
    def _home_at_boot(self) -> int:
        """Halls count from wherever the board woke up."""
        return int(not encoder_facts(self.settings, self.station.sim.firmware).is_hall)

    @property
    def _encoder_turn_rev(self) -> float:
        return 1.0 if self.servo.encoder.on_output else self.settings["motor_position.rotor_to_output_ratio"]

    def _lose_home(self) -> None:
        """An encoder knows only where its own shaft is within one turn, and halls not even that."""
        joint, turn_rev, self.home_state = self.plant.joint, self._encoder_turn_rev, self._home_at_boot
        at_rev = joint.angle_rad * joint.rotor_rev_per_rad * self.settings["motor_position.rotor_to_output_ratio"]
        lost_rev = round(at_rev / turn_rev) * turn_rev if self.home_state else at_rev
        self.servo.loop.shift_rev = -lost_rev * self.settings["motor_position.output.sign"]

    def _reconfigure(self) -> None:
        self.servo.configure(self.settings)
        of_position = {key: value for key, value in self.settings.items() if key.startswith("motor")}
        if self.home_state == 2 and of_position != self._of_position:
            self._lose_home()
        self._of_position = of_position
        if self.servo.driving:
            self.servo.latch(41)

    def _identity_registers(self) -> dict[int, float]:
        words = firmware.serial_words(self.serial)
        uuid_words = struct.unpack("<4i", board_uuid(self.serial))
        fixed = {0x100: 0, 0x101: self.station.sim.firmware, 0x102: 5, 0x158: 1}
        return {**fixed, **dict(enumerate(words, 0x120)), **dict(enumerate(uuid_words, 0x150))}

    def advance(self, now_s: float) -> None:
        if math.isnan(self.now_s):
            self.now_s = now_s
        while self.now_s < now_s:
            may_fail = self.schedule.concerns(self.station.can_id)
            asleep = self._resting_s > _ASLEEP_AFTER_S and not may_fail
            until_s = min(now_s, self._delayed[0][0]) if self._delayed else now_s
            span_s = min(max(0.0, until_s - self.now_s), math.inf if asleep else _SLICE_S)
            self.now_s = min(now_s, self.now_s + span_s + 1e-12)
            self._pass_time(span_s)
            while self._delayed and self._delayed[0][0] <= self.now_s:
                self.servo.obey(self._delayed.popleft()[1])
            if may_fail:
                self._apply_faults()
            if self.on_moved:
                self.on_moved(self.now_s, self.plant.joint.output_rad)

    def _pass_time(self, span_s: float) -> None:
        servo, plant, sim = self.servo, self.plant, self.station.sim
        self._uptime_s += span_s * (1.0 + sim.clock_error)
        plant.age(span_s)
        square_a2, share = servo.drive.current_a**2, -math.expm1(-span_s / _COOLING_TIME_S)
        servo.temperature_c += (ROOM_C + sim.heating_c_a2 * square_a2 - servo.temperature_c) * share
        heading_c = ROOM_C + sim.motor_heating_c_a2 * square_a2
        servo.motor_temperature_c += (heading_c - servo.motor_temperature_c) * share
        if plant.has_winding:
            servo.motor_temperature_c = ROOM_C + plant.joint.winding_k
        is_turning = plant.joint.speed_rad_s or plant.joint.output_rad_s
        if servo.mode > modes.FAULTED or is_turning or plant.forced_rad_s or plant.external_nm:
            self._resting_s = 0.0
        # A limp shaft that has stuck stays stuck, and an idle rack should cost no time.
        awake_s = span_s if self._resting_s <= _ASLEEP_AFTER_S else min(span_s, _ENCODER_MEMORY_S)
        servo.advance(awake_s, 1.0 + sim.clock_error)
        plant.cool(span_s - awake_s)
        self._resting_s += span_s

    def _apply_faults(self) -> None:
        due, now_s, servo = functools.partial(self.schedule.due, can_id=self.station.can_id), self.now_s, self.servo
        if fault := due("fault", now_s):
            servo.latch(int(fault.value or 0))
        if servo.mode == modes.POSITION and due("watchdog", now_s):
            servo.expire_watchdog()
        if due("stopped", now_s):
            servo.obey(ServoCommand())
        if heat := due("heat", now_s):
            servo.temperature_c = heat.value or 0.0
        if heat := due("motor-heat", now_s):
            servo.motor_temperature_c = heat.value or 0.0
        if due("reboot", now_s):
            self.reboot()
        limit_rad_s = self.station.free_sign * self.station.limits.max_speed_rad_s
        if push := due("push", now_s):
            self.plant.forced_rad_s = -0.8 * limit_rad_s if push.value is None else push.value
        elif due("overspeed", now_s):
            self.plant.forced_rad_s = 1.5 * limit_rad_s
        else:
            self.plant.forced_rad_s = 0.0 if due("block", now_s) else None

    def _fault_value(self, name: str) -> float | None:
        """The value of an injection that applies to this board now."""
        injection = self.schedule.due(name, self.now_s, self.station.can_id)
        return None if injection is None else injection.value or 0.0

    def hears(self, arbitration_id: int) -> bool:
        addressed = arbitration_id & 0x7F in (self.settings["id.id"], frames.BROADCAST)
        return addressed and arbitration_id >> 16 == self.settings["can.prefix"]

    def handle(self, arbitration_id: int, payload: bytes, now_s: float) -> tuple[int, bytes] | None:
        """Answer from the present state, and only then obey."""
        self.advance(now_s)
        if now_s < self._silent_until_s or self._fault_value("deaf") is not None:
            return None
        written: dict[str, float] = {}
        state: dict[int, float] = {}
        reply = b""
        for subframe in multiplex.subframes(payload):
            if subframe.verb == multiplex.WRITE:
                reply += self._write(subframe, written)
            elif subframe.verb == multiplex.READ:
                state = state or self._state()
                block = self._read(subframe, state, written)
                reply += block
                if block[0] == multiplex.READ_ERROR:
                    break
            elif subframe.verb == multiplex.TUNNEL_WRITE:
                self.console.write(bytes(map(int, subframe.values)))
            else:
                data = self.console.poll(subframe.size)
                reply += bytes([multiplex.TUNNEL_DATA, subframe.start, len(data)]) + data
        if "mode" in written:
            self._obey(ServoCommand(int(written.pop("mode")), **written))
        if not arbitration_id & frames.REPLY_WANTED:
            return None
        answer_id = frames.reply_id(arbitration_id >> 16, arbitration_id >> 8 & 0x7F, int(self.settings["id.id"]))
        return answer_id, frames.padded(reply) if len(reply) <= 64 else b""

    def _obey(self, command: ServoCommand) -> None:
        if command.mode != modes.STOPPED:
            self.schedule.note_motion(self.station.can_id, self.now_s)
        elif self._fault_value("ignore-stop") is not None:
            return
        else:
            self.schedule.note_stop(self.station.can_id)
        if self.plant.delay_s > 0 and command.mode == self.servo.mode == modes.POSITION:
            self._delayed.append((self.now_s + self.plant.delay_s, command))
            return
        self._delayed.clear()
        self.servo.obey(command)

    def _has(self, register: int) -> bool:
        return self.servo.version >= registers.SINCE_VERSION.get(register, 0)

    def _write(self, subframe: Subframe, written: dict[str, float]) -> bytes:
        errors = b""
        for register, raw in enumerate(subframe.values, subframe.start):
            value = multiplex.from_wire(raw, subframe.resolution, registers.SCALES.get(register))
            if register == 0 and 0 <= value <= modes.BRAKE:
                written.clear()
                written["mode"] = value
            elif register in registers.COMMAND_FIELDS and self._has(register):
                written[registers.COMMAND_FIELDS[register]] = value
            elif register in (0x130, 0x131) and math.isfinite(value):
                self._rezero(value, exactly=register == 0x131)
            elif register == 0x132:
                self._lose_home()
            elif register == 0x133 and self._has(register):
                recapture(self.servo.loop)
            else:
                read_only = register < 0x010 or register in self._identity
                errors += bytes([multiplex.WRITE_ERROR, *multiplex.varuint(register), 1 + read_only])
        return errors

    def _rezero(self, position_rev: float, *, exactly: bool) -> None:
        """With no absolute encoder, a board passes over a request for the nearest turn in silence."""
        if exactly or self._home_at_boot:
            shift_rev, turn_rev = position_rev - self.servo.position_rev, self._encoder_turn_rev
            self.servo.loop.shift_rev += shift_rev if exactly else round(shift_rev / turn_rev) * turn_rev
            self.home_state = 2

    def _read(self, subframe: Subframe, state: dict[int, float], written: dict[str, float]) -> bytes:
        values = []
        for register in range(subframe.start, subframe.start + subframe.size):
            if register in self._identity:
                value = self._identity[register] if subframe.resolution == multiplex.INT32 else None
            elif field := registers.COMMAND_FIELDS.get(register):
                value = written.get(field, getattr(ServoCommand if written else self.servo.command, field))
            else:
                value = state.get(register)
            if value is None or not self._has(register):
                return bytes([multiplex.READ_ERROR, *multiplex.varuint(register), 1])
            if register == 0x070 and subframe.resolution == multiplex.FLOAT:
                value %= 2**23
            values.append(multiplex.to_wire(value, subframe.resolution, registers.SCALES.get(register)))
        return multiplex.reply_block(subframe, values)

    def _state(self) -> dict[int, float]:
        servo, sim = self.servo, self.station.sim
        noise_a = sim.current_noise_a * (1.0 if servo.driving else _NOISIER_WHEN_STOPPED)
        current_a = servo.drive.current_a + self._rng.gauss(0.0, noise_a)
        torque_nm = servo.torque_nm(current_a)
        position_rev = math.nan if self._fault_value("nan") is not None else servo.position_rev
        velocity_rev_s = self._fault_value("spike") or servo.velocity_rev_s
        limiter = self._fault_value("limiter") if servo.mode == modes.POSITION else None
        trajectory = servo.trajectory
        state = {
            0x000: servo.mode,
            0x001: position_rev,
            0x002: velocity_rev_s,
            0x003: torque_nm,
            0x004: current_a,
            0x005: 0.0,
            0x006: 0.0,
            0x007: 0.0 if math.isnan(servo.drive.next_v) else PHASES * servo.drive.next_v * current_a,
            0x00A: servo.motor_temperature_c if self.settings["servo.enable_motor_temperature"] else 0.0,
            0x00B: trajectory.complete,
            0x00C: self.home_state,
            0x00D: servo.drive.bus_v,
            0x00E: self._fault_value("heat-spike") or servo.temperature_c,
            0x00F: limiter or servo.fault,
            0x038: trajectory.position_rev,
            0x039: trajectory.velocity_rev_s,
            0x03A: servo.loop.control_torque_nm,
            0x03B: position_rev - trajectory.position_rev,
            0x03C: velocity_rev_s - trajectory.velocity_rev_s,
            0x03D: torque_nm - servo.loop.control_torque_nm,
            0x070: _COUNTER_AT_BOOT_MS + int(self._uptime_s * 1000),
            **{register: word if servo.fault == 33 else 0 for register, word in _UNDERVOLTAGE_WORDS.items()},
        }
        if self._fault_value("incomplete") is not None:
            del state[0x038]
        return state
