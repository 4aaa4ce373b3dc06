"""A simulated board's registers: their integer scales, and the firmware that first had each."""

from acquire.protocol import firmware
from acquire.sim.multiplex import Scales

_POSITION = (0.01, 1e-4, 1e-5)
_VELOCITY = (0.1, 2.5e-4, 1e-5)
_ACCEL = (0.05, 1e-3, 1e-5)
_TORQUE = (0.5, 0.01, 0.001)
_VOLTAGE = (0.5, 0.1, 0.001)
_CURRENT = _TEMPERATURE = (1.0, 0.1, 0.001)
_POWER = (10.0, 0.05, 1e-4)
_TIME = (0.01, 0.001, 1e-6)
_SHARE = (1 / 127, 1 / 32767, 1 / (2**31 - 1))

SCALES: dict[int, Scales] = {
    **dict.fromkeys((0x001, 0x006, 0x020, 0x026, 0x038, 0x03B, 0x130, 0x131), _POSITION),
    **dict.fromkeys((0x002, 0x021, 0x028, 0x039, 0x03C), _VELOCITY),
    **dict.fromkeys((0x003, 0x022, 0x025, 0x03A, 0x03D), _TORQUE),
    **dict.fromkeys((0x004, 0x005, 0x02C), _CURRENT),
    **dict.fromkeys((0x00A, 0x00E), _TEMPERATURE),
    **dict.fromkeys((0x00D, 0x02A), _VOLTAGE),
    **dict.fromkeys((0x023, 0x024, 0x02B), _SHARE),
    0x007: _POWER,
    0x027: _TIME,
    0x029: _ACCEL,
}

COMMAND_FIELDS = {
    0x020: "position_rev",
    0x021: "velocity_rev_s",
    0x022: "feedforward_nm",
    0x023: "kp_scale",
    0x024: "kd_scale",
    0x025: "max_torque_nm",
    0x026: "stop_position_rev",
    0x027: "watchdog_s",
    0x028: "velocity_limit",
    0x029: "accel_limit",
    0x02A: "fixed_voltage",
    0x02B: "ilimit_scale",
    0x02C: "fixed_current",
    0x02D: "ignore_bounds",
}

SINCE_VERSION = {
    **dict.fromkeys((0x070, *range(0x038, 0x03E)), 0x0105),
    0x133: 0x0106,
    0x007: firmware.POWER,
    0x02B: firmware.ILIMIT_SCALE,
    **dict.fromkeys(range(0x150, 0x154), firmware.UUID),
    **dict.fromkeys((0x02C, 0x02D), firmware.LIMITS_OFF),
    0x158: firmware.LIMITER_CODES,
}
