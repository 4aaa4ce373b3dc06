"""Asking boards who they are and how they are. Nothing here can move a motor or clear a fault."""

import math
import statistics
from collections.abc import Collection
from dataclasses import dataclass, replace

import moteus
from moteus import Register

from acquire.bus.console import Console
from acquire.bus.exchange import Exchanger
from acquire.bus.roll_call import roll_call
from acquire.bus.socketcan import set_up_command
from acquire.errors import Finding, Refused
from acquire.plan.command_lines import CommandLines
from acquire.processes import at_loop_priority
from acquire.protocol import firmware, frames
from acquire.protocol.board import Board
from acquire.protocol.encoder import SOURCE_KEYS, output_source
from acquire.protocol.frames import Sample

_STATUS_WITHIN_S = 0.05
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
        "velocity_threshold voltage_mode_control fixed_voltage_mode pwm_rate_hz pid_dq_hz pid_dq.kp pid_dq.ki "
        "enable_motor_temperature motor_fault_temperature fault_position_error fault_velocity_error"
    ),
}
SETTING_KEYS = [f"{group}.{key}" for group, keys in _KEYS_BY_GROUP.items() for key in keys.split()]


def _query(registers: dict[int, int]) -> bytes:
    return frames.padded(moteus.Controller().make_custom_query(registers).data)


def take_census(exchanger: Exchanger, expected_ids: Collection[int] = ()) -> dict[int, list[str]]:
    """The serial numbers of the motors behind each id. More than one means that several boards share it."""
    # A power_dist answers too, but lacks a motor's voltage register.
    registers = {Register.VOLTAGE: moteus.INT8} | dict.fromkeys(_SERIAL, moteus.INT32)
    census = {}
    for board_id, replies in roll_call(exchanger, _query(registers), expected_ids).items():
        serials = set()
        for values in map(frames.parse_registers, set(replies)):
            if all(register in values for register in registers):
                first, second, third = (int(values[register]) for register in _SERIAL)
                serials.add(firmware.serial_text((first, second, third)))
        if serials:
            census[board_id] = sorted(serials)
    return census


def find_board(exchanger: Exchanger, can_id: int, census: dict[int, list[str]] | None = None) -> Board:
    """The one board on this id."""
    census = take_census(exchanger, [can_id]) if census is None else census
    if can_id not in census:
        raise silent_board(exchanger, can_id, list(census))
    if len(census[can_id]) > 1:
        raise Refused(shared_id(can_id, census[can_id], exchanger.commands))
    return read_board(exchanger, can_id, census[can_id][0])


def shared_id(can_id: int, serials: list[str], commands: CommandLines) -> Finding:
    return Finding(
        "duplicate_id",
        f"{len(serials)} boards answer on id {can_id} (serials {', '.join(serials)}), and all of them would move.",
        f"Connect one at a time. In `{commands.moteus_tool(can_id, '--console')}`, enter `conf set id.id N` with a "
        "free N. That acts at once, so save it at the new id: "
        f"`conf write` in `{commands.moteus_tool('N', '--console')}`.",
    )


def silent_board(exchanger: Exchanger, can_id: int | None, others: list[int]) -> Refused:
    link, commands = exchanger.link, exchanger.commands
    deadline_s = exchanger.clock.now() + _STATUS_WITHIN_S
    link.ask_status(deadline_s)
    while link.receive(deadline_s) and exchanger.clock.now() < deadline_s:
        pass
    trouble = link.troubles.last
    if link.troubles.counts["bus_off"] or "BusOn" in trouble:
        restart = f"support any load, and restart it with: {commands.acquire('stop')}"
        if commands.channel:
            restart = f"run: {set_up_command(commands.channel)}"
        return Refused(
            Finding("bus_off", f"The bus is off: {trouble}.", f"Check the wiring and the termination. Then {restart}")
        )
    who = f"board {can_id} does not" if can_id else "no board does"
    if others:
        remedy = f"These ids do: {', '.join(map(str, others))}. Check the id, and that board's power and cable."
    else:
        remedy = "Check the boards' power, the CAN cable and its termination, and can.prefix."
        if not commands.can_disable_brs:
            remedy += " Marginal wiring often works with --can-disable-brs."
        if commands.channel:
            remedy += f" A USB adapter can be bus-off without saying so: {set_up_command(commands.channel)}"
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
    settings |= console.get(f"{output_source(settings)}.{key}" for key in SOURCE_KEYS)
    if settings.get("servo.enable_motor_temperature"):
        settings |= console.get(["servo.motor_temperature_margin", "servo.motor_derate_temperature"])
    version, home_state = int(values[Register.FIRMWARE_VERSION]), int(values[Register.HOME_STATE])
    return Board(can_id, serial, version, home_state, settings, *console.hardware() or ())


def with_settings(exchanger: Exchanger, board: Board, keys: Collection[str]) -> Board:
    """For keys that few commands need. Each costs an exchange with the console."""
    return replace(board, settings=board.settings | Console(exchanger, board.can_id).get(keys))


@dataclass(frozen=True)
class Watch:
    """A board's replies over a short while, and how long each took."""

    samples: list[Sample]
    round_trips_s: list[float]
    asked: int
    ended_s: float

    def median(self, field: str) -> float:
        """Of one of the samples' fields: a single reading can be wild. NaN if most are."""
        values = [value for sample in self.samples if math.isfinite(value := getattr(sample, field))]
        return statistics.median(values) if 2 * len(values) > len(self.samples) else math.nan


def watch_board(
    exchanger: Exchanger, can_id: int, count: int = 50, period_s: float = 0.002, query: bytes = frames.QUERY
) -> Watch:
    """Timed at the loop's priority, so that a busy host is not taken for a slow link."""
    clock, samples, round_trips_s = exchanger.clock, [], []
    exchanger.discard_waiting()
    if exchanger.ask_patiently(can_id, query) is None:  # The first reply after a pause can be lost.
        raise silent_board(exchanger, can_id, [])
    incomplete, answered_s = 0, clock.now()
    with at_loop_priority():
        for _ in range(count):
            sent_s = clock.now()
            reply = exchanger.ask(can_id, query, sent_s + 0.05)
            if reply is not None and (sample := frames.parse_sample(reply)):
                answered_s = sent_s
                samples.append(sample)
                round_trips_s.append(clock.now() - sent_s)
            elif reply is not None:
                incomplete += 1
            clock.wait(sent_s + period_s)
    if incomplete > len(samples):
        message = f"Board {can_id} lacks the control-position and clock registers that the guards read."
        remedy = f"Flash firmware of 2023-02-01 or later: {exchanger.commands.moteus_tool(can_id, '--flash', 'FILE')}"
        raise Refused(Finding("old_firmware", message, remedy))
    if not samples:
        raise silent_board(exchanger, can_id, [])
    return Watch(samples, round_trips_s, count, answered_s)
