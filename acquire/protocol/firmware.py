"""The firmware version that first had each feature we depend on, and how a board names itself."""

import base64
import struct

ILIMIT_SCALE = OUTPUT_SIGN = POWER = 0x0107
BEMF_FAULT = 0x0108
UUID = 0x0109
LIMITS_OFF = 0x010A  # Older firmware takes a negative limit as a real one, and runs away.
MARGIN_KEYS = 0x010B
LIMITER_CODES = 0x010C  # Also when pll_filter_hz was rescaled by PLL_RESCALE.
DEFAULT_ACCEL_LIMIT = 0x010E
NEWEST = 0x010100

PLL_RESCALE = 2.48
SIMULATED_SERIAL_PREFIX = "SIMULATE"
FAMILIES = ("r4", "n1", "c1", "x1")  # In the order of the board's own numbers for them.
FACTORY_MAX_VOLTAGES_V = (37.0, 56.0)  # The lowest and the highest of any board.


def factory_max_voltage_v(family: str, hardware_revision: int) -> float:
    """`servo.max_voltage` as the board leaves the factory, which is 2 to 3 V above its rating already."""
    if family == "r4":
        return 37.0 if hardware_revision <= 5 else 46.0
    return 54.0 if family == "c1" else 56.0


def describe_version(version: int) -> str:
    return f"0x{version:04x}" if version <= 0xFFFF else f"0x{version:06x}"


def serial_text(words: tuple[int, int, int]) -> str:
    """The serial number as `moteus_tool --info` prints it."""
    return base64.b64encode(struct.pack(">3I", *(word & 0xFFFFFFFF for word in words))).decode()


def serial_words(serial: str) -> tuple[int, ...]:
    return struct.unpack(">3i", base64.b64decode(serial))


def elapsed_ms(earlier_ms: int, later_ms: int) -> int:
    """The signed difference of two readings of the board's counter, which wraps 5 minutes after boot."""
    return (later_ms - earlier_ms + 2**31) % 2**32 - 2**31
