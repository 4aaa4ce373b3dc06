"""The frames that the loop sends and the reply that it reads, packed from templates.

The `moteus` library costs several exchanges' worth of time to build one frame. A property test holds
these templates byte-equal to what it builds.
"""

import math
import struct
from typing import NamedTuple

from acquire.protocol import firmware

BROADCAST = 0x7F
REPLY_WANTED = 0x8000
WATCHDOG_S = 0.25
FD_LENGTHS = (0, 1, 2, 3, 4, 5, 6, 7, 8, 12, 16, 20, 24, 32, 48, 64)
PADDING = b"\x50"
NOT_FROM_TAPE = -1


class Command(NamedTuple):
    """A position command, in the board's frame. A NaN position carries on from the control position."""

    position_rev: float
    velocity_rev_s: float
    feedforward_nm: float
    kp_scale: float
    kd_scale: float
    max_torque_nm: float


class Setpoint(NamedTuple):
    """A `Command`, with where it came from: its segment and row of the tape, and what its position counts from."""

    position_rev: float
    velocity_rev_s: float
    feedforward_nm: float
    kp_scale: float
    kd_scale: float
    max_torque_nm: float
    segment: int = NOT_FROM_TAPE
    row: int = NOT_FROM_TAPE
    anchor_rev: float = math.nan


class Sample(NamedTuple):
    """The board's state just before the frame that asked for it took effect."""

    mode: int
    position_rev: float
    velocity_rev_s: float
    torque_nm: float
    q_current_a: float
    voltage_v: float
    temperature_c: float
    fault: int
    control_position_rev: float
    control_velocity_rev_s: float
    board_ms: int
    motor_temperature_c: float = math.nan  # Read only where the board has a sensor.
    d_current_a: float = math.nan  # There is room for it only where the board has none.
    power_w: float = math.nan  # Electrical, as the board commands it.


NO_SETPOINT = Setpoint(math.nan, math.nan, math.nan, math.nan, math.nan, math.nan)
NO_SAMPLE = Sample(-1, math.nan, math.nan, math.nan, math.nan, math.nan, math.nan, -1, math.nan, math.nan, -1)
SAMPLE_REGISTERS = (0x000, 0x001, 0x002, 0x003, 0x004, 0x00D, 0x00E, 0x00F, 0x038, 0x039, 0x070)


def padded(payload: bytes) -> bytes:
    """Fill a payload up to a length that CAN-FD has. The adapter checks none of this."""
    for length in FD_LENGTHS:
        if length >= len(payload):
            return payload.ljust(length, PADDING)
    raise ValueError(f"a frame holds 64 bytes, not {len(payload)}")


_READ_SAMPLE = bytes.fromhex("1100 1c0401 1e0d 110f 1e38 1970")
_REPLY_VALUES = struct.Struct("<2xb3x4f2x2f2xb2x2f2xi")
_REPLY_HEADERS = struct.Struct("<2sx3s16x2s8x2sx2s8x2s4x")
_EXPECTED_HEADERS = tuple(map(bytes.fromhex, ("2100", "2c0401", "2e0d", "210f", "2e38", "2970")))

# With the motor's temperature, a motion frame and its reply are both exactly 64 bytes.
_READ_WITH_MOTOR = bytes.fromhex("1100 1c0401 1c050a 110f 1e38 1970")
_MOTOR_REPLY_VALUES = struct.Struct("<2xb3x4f3xf8x2f2xb2x2f2xi")
_MOTOR_REPLY_HEADERS = struct.Struct("<2sx3s16x3s20x2sx2s8x2s4x")
_MOTOR_EXPECTED_HEADERS = tuple(map(bytes.fromhex, ("2100", "2c0401", "2c050a", "210f", "2e38", "2970")))

# Firmware that reports its power. A reply is padded to 64 bytes anyway, so this costs no time on the wire.
_READ_POWER = bytes.fromhex("1100 1c0701 1e0d 110f 1e38 1970")
_POWER_REPLY_VALUES = struct.Struct("<2xb3x5f4xf2x2f2xb2x2f2xi")
_POWER_REPLY_HEADERS = struct.Struct("<2sx3s28x2s8x2sx2s8x2s4x")
_POWER_EXPECTED_HEADERS = tuple(map(bytes.fromhex, ("2100", "2c0701", "2e0d", "210f", "2e38", "2970")))

# With both, the fault comes as a float beside the board's temperature, and the reply is full.
_READ_BOTH = bytes.fromhex("1100 1c0401 1d07 1d0a 1f0d 1e38 1970")
_BOTH_REPLY_VALUES = struct.Struct("<2xb3x4f2xf2xf2x3f2x2f2xi")
_BOTH_REPLY_HEADERS = struct.Struct("<2sx3s16x2s4x2s4x2s12x2s8x2s4x")
_BOTH_EXPECTED_HEADERS = tuple(map(bytes.fromhex, ("2100", "2c0401", "2d07", "2d0a", "2f0d", "2e38", "2970")))
_OPTIONAL_REGISTERS = (0x00A, 0x005, 0x007)
_UNREAD = (math.nan,)

# STOP erases the gate driver's fault registers, and a reply predates its command, so STOP itself reads them.
_DRIVER_FAULTS = (0x140, 0x141)
_READ_DRIVER_FAULTS = bytes.fromhex("1a c002")

QUERY = padded(_READ_SAMPLE)
STOP = padded(bytes.fromhex("010000") + _READ_SAMPLE + _READ_DRIVER_FAULTS)


def request_id(prefix: int, source: int, board: int) -> int:
    return prefix << 16 | REPLY_WANTED | source << 8 | board


def reply_id(prefix: int, source: int, board: int) -> int:
    return prefix << 16 | board << 8 | source


class MotionTemplate:
    """Packs position commands for one firmware version.

    Every field is in every frame, since a mode write resets the rest to position 0 and 100 N·m. The
    default limits and the integrator are switched off wherever the firmware can do that safely.
    """

    _HEAD = bytes.fromhex("01000a 0c0620")

    def __init__(self, version: int, *, motor_sensor: bool = False) -> None:
        reads = (_READ_POWER, _READ_BOTH) if version >= firmware.POWER else (_READ_SAMPLE, _READ_WITH_MOTOR)
        self.query = padded(reads[motor_sensor])
        self.limit = -1.0 if version >= firmware.LIMITS_OFF else None
        self.ilimit_scale = 0.0 if version >= firmware.ILIMIT_SCALE else None
        if self.limit is None:
            tail = b"\x0d\x27" + struct.pack("<f", WATCHDOG_S)
        else:
            tail = b"\x0f\x27" + struct.pack("<3f", WATCHDOG_S, self.limit, self.limit)
        if self.ilimit_scale is not None:
            # A zero of one byte leaves room to ask for the motor's temperature.
            tail += b"\x01\x2b\x00" if motor_sensor else b"\x0d\x2b" + struct.pack("<f", self.ilimit_scale)
        fields_end = len(self._HEAD) + 24
        self._tail = padded(bytes(fields_end) + tail + self.query.rstrip(PADDING))[fields_end:]
        self._pack_fields = struct.Struct("<6f").pack

    def pack(self, command: Command | Setpoint) -> bytes:
        return self._HEAD + self._pack_fields(*command[:6]) + self._tail


def parse_sample(reply: bytes) -> Sample | None:
    """The reply to any of the frames above, or None unless it is complete."""
    if len(reply) >= _POWER_REPLY_VALUES.size and _POWER_REPLY_HEADERS.unpack_from(reply) == _POWER_EXPECTED_HEADERS:
        fields = _POWER_REPLY_VALUES.unpack_from(reply)
        return tuple.__new__(Sample, fields[:5] + fields[7:] + _UNREAD + fields[5:7])
    if len(reply) == _BOTH_REPLY_VALUES.size and _BOTH_REPLY_HEADERS.unpack(reply) == _BOTH_EXPECTED_HEADERS:
        fields = _BOTH_REPLY_VALUES.unpack(reply)
        if not (0 <= fields[9] < 256):
            return None
        last = (int(fields[9]), *fields[10:], fields[6], math.nan, fields[5])
        return tuple.__new__(Sample, fields[:5] + fields[7:9] + last)
    if len(reply) >= _REPLY_VALUES.size and _REPLY_HEADERS.unpack_from(reply) == _EXPECTED_HEADERS:
        return tuple.__new__(Sample, _REPLY_VALUES.unpack_from(reply) + _UNREAD * 3)
    if len(reply) == _MOTOR_REPLY_VALUES.size and _MOTOR_REPLY_HEADERS.unpack(reply) == _MOTOR_EXPECTED_HEADERS:
        fields = _MOTOR_REPLY_VALUES.unpack(reply)
        return tuple.__new__(Sample, fields[:5] + fields[6:] + fields[5:6] + _UNREAD * 2)
    values = parse_registers(reply)
    if all(register in values for register in SAMPLE_REGISTERS):
        return Sample._make(values.get(register, math.nan) for register in (*SAMPLE_REGISTERS, *_OPTIONAL_REGISTERS))
    return None


def parse_driver_faults(reply: bytes) -> list[int] | None:
    """From STOP's reply: the gate driver's two status words, if either is set."""
    values = parse_registers(reply)
    words = [int(values.get(register, 0)) for register in _DRIVER_FAULTS]
    return words if any(words) else None


def refuses_stop(reply: bytes) -> bool:
    """Register 0 is a motor's mode. On a power_dist it is read-only, so STOP draws a write error."""
    return reply.startswith(b"\x30\x00")


def parse_mode(reply: bytes) -> int | None:
    """The mode alone. It comes first, so a reply that is cut short can still confirm a STOP."""
    return reply[2] if len(reply) > 2 and reply.startswith(_EXPECTED_HEADERS[0]) else None


def parse_registers(reply: bytes) -> dict[int, float]:
    """Any reply, through the library. One that cannot be parsed holds no registers."""
    import moteus

    try:
        return dict(moteus.parse_registers(reply).response)
    except (struct.error, RuntimeError, ValueError, OverflowError):
        return {}
