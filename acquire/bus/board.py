"""Asking boards who they are and how they are. Nothing here can move a motor or clear a fault."""

import math
from collections import defaultdict
from dataclasses import dataclass

import moteus
from moteus import Register

from acquire.bus.console import Console
from acquire.bus.exchange import Exchanger
from acquire.errors import Finding, Refused
from acquire.protocol import firmware, frames
from acquire.protocol.frames import Sample

_LISTEN_S = 0.04
_SERIAL = (Register.SERIAL_NUMBER1, Register.SERIAL_NUMBER2, Register.SERIAL_NUMBER3)

_KEYS_BY_GROUP = {
    "motor": "poles Kv v_per_hz resistance_ohm inductance_q_H cogging_dq_scale",
    "motor_position": "rotor_to_output_ratio output.sign output.offset output.source",
    "servopos": "position_min position_max",
    "servo": (
        "pid_position.kp pid_position.kd pid_position.ki pid_position.ilimit pid_position.sign "
        "default_velocity_limit default_accel_limit max_velocity timeout_mode timeout_max_torque_Nm "
        "max_position_slip max_velocity_slip max_current_A max_voltage max_power_W max_regen_power_W "
        "flux_brake_margin_voltage flux_brake_min_voltage fault_temperature temperature_margin "
        "derate_temperature bemf_feedforward bemf_feedforward_override inertia_feedforward "
        "velocity_threshold voltage_mode_control fixed_voltage_mode pwm_rate_hz pid_dq_hz pid_dq.kp pid_dq.ki"
    ),
}
SETTING_KEYS = [f"{group}.{key}" for group, keys in _KEYS_BY_GROUP.items() for key in keys.split()]


@dataclass(frozen=True)
class Board:
    can_id: int
    serial: str
    firmware: int
    home_state: int
    settings: dict[str, float]

    @property
    def simulated(self) -> bool:
        return self.serial.startswith(firmware.SIMULATED_SERIAL_PREFIX)

    def setting(self, key: str) -> float:
        """NaN where this firmware has no such key."""
        return self.settings.get(key, math.nan)


def _query(registers: dict[int, int]) -> bytes:
    return frames.padded(moteus.Controller().make_custom_query(registers).data)


def take_census(exchanger: Exchanger, expected_id: int | None = None) -> dict[int, list[str]]:
    """The serial numbers behind each id. More than one means that several boards share it."""
    query = _query(dict.fromkeys(_SERIAL, moteus.INT32))
    serials: dict[int, set[str]] = defaultdict(set)
    # Always twice: replies to a broadcast can collide, and the first after a pause can be lost.
    for attempt in range(5):
        if attempt >= 2 and (expected_id in serials if expected_id else serials):
            break
        for board_id, reply in exchanger.ask_everyone(query, _LISTEN_S * max(1, attempt)):
            values = frames.parse_registers(reply)
            if all(register in values for register in _SERIAL):
                first, second, third = (int(values[register]) for register in _SERIAL)
                serials[board_id].add(firmware.serial_text((first, second, third)))
    exchanger.avoid(serials)
    return {board_id: sorted(serials[board_id]) for board_id in sorted(serials)}


def find_board(exchanger: Exchanger, can_id: int) -> Board:
    """The one board on this id."""
    census = take_census(exchanger, can_id)
    if can_id not in census:
        raise silent_board(exchanger, can_id, list(census))
    if len(census[can_id]) > 1:
        raise Refused(shared_id(can_id, census[can_id]))
    return read_board(exchanger, can_id, census[can_id][0])


def shared_id(can_id: int, serials: list[str]) -> Finding:
    return Finding(
        "duplicate_id",
        f"{len(serials)} boards answer on id {can_id} (serials {', '.join(serials)}), and all of them would move.",
        "Connect one at a time, and give each its own with: conf set id.id N, then conf write.",
    )


def silent_board(exchanger: Exchanger, can_id: int | None, others: list[int]) -> Refused:
    who = f"board {can_id} does not" if can_id else "no board does"
    if others:
        remedy = f"These ids do: {', '.join(map(str, others))}. Check the id, and that board's power and cable."
    else:
        remedy = "Check the boards' power, the CAN cable and its termination, and can.prefix."
    trouble = exchanger.link.troubles.last
    if "BusOn" in trouble:
        remedy = "Its bus is off. Bring its CAN interface up, or unplug the adapter and plug it in again."
    detail = f" ({trouble})" if trouble else ""
    return Refused(Finding("silent_board", f"The adapter answers, but {who}{detail}.", remedy))


def read_registers(exchanger: Exchanger, can_id: int, registers: dict[int, int]) -> dict[int, float]:
    values = frames.parse_registers(exchanger.ask_patiently(can_id, _query(registers)) or b"")
    if not all(register in values for register in registers):
        raise silent_board(exchanger, can_id, [])
    return values


def read_board(exchanger: Exchanger, can_id: int, serial: str) -> Board:
    wanted = {Register.HOME_STATE: moteus.INT8, Register.FIRMWARE_VERSION: moteus.INT32}
    values = read_registers(exchanger, can_id, wanted)
    console = Console(exchanger, can_id)
    settings = console.get(SETTING_KEYS)
    source = f"motor_position.sources.{int(settings.get('motor_position.output.source', 0))}"
    settings |= console.get([f"{source}.pll_filter_hz", f"{source}.cpr"])
    return Board(can_id, serial, int(values[Register.FIRMWARE_VERSION]), int(values[Register.HOME_STATE]), settings)


@dataclass(frozen=True)
class Watch:
    """A board's replies over a short while, and how long each took."""

    samples: list[Sample]
    round_trips_s: list[float]
    asked: int
    ended_s: float


def watch_board(exchanger: Exchanger, can_id: int, count: int = 50, period_s: float = 0.002) -> Watch:
    clock, samples, round_trips_s = exchanger.clock, [], []
    exchanger.discard_waiting()
    if exchanger.ask_patiently(can_id, frames.QUERY) is None:  # The first reply after a pause can be lost.
        raise silent_board(exchanger, can_id, [])
    incomplete, answered_s = 0, clock.now()
    for _ in range(count):
        sent_s = clock.now()
        reply = exchanger.ask(can_id, frames.QUERY, sent_s + 0.05)
        if reply is not None and (sample := frames.parse_sample(reply)):
            answered_s = sent_s
            samples.append(sample)
            round_trips_s.append(clock.now() - sent_s)
        elif reply is not None:
            incomplete += 1
        clock.wait(sent_s + period_s)
    if incomplete > len(samples):
        message = f"Board {can_id} lacks the control-position and clock registers that the guards read."
        raise Refused(Finding("old_firmware", message, "Flash firmware of 2023-02-01 or later, with moteus_tool."))
    if not samples:
        raise silent_board(exchanger, can_id, [])
    return Watch(samples, round_trips_s, count, answered_s)
