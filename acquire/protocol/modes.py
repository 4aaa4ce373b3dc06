"""Modes, fault codes and limiter codes. The library's own enum lacks the start-up modes."""

from collections.abc import Sequence

STOPPED = 0
FAULTED = 1
ENABLING = 2
CALIBRATING = 3
CALIBRATED = 4
POSITION = 10
TIMEOUT = 11
ZERO_VELOCITY = 12
BRAKE = 15

MODE_NAMES = {
    STOPPED: "stopped",
    FAULTED: "fault",
    ENABLING: "enabling",
    CALIBRATING: "calibrating current sense",
    CALIBRATED: "current sense calibrated",
    5: "PWM",
    6: "voltage",
    7: "voltage FOC",
    8: "voltage DQ",
    9: "current",
    POSITION: "position",
    TIMEOUT: "watchdog timeout",
    ZERO_VELOCITY: "zero velocity",
    13: "stay within",
    14: "measuring inductance",
    BRAKE: "brake",
}

FAULT_NAMES = {
    32: "current-offset calibration failed",
    33: "gate driver fault, often a sagging supply",
    34: "overvoltage, often from braking into a bench supply",
    35: "encoder fault",
    36: "motor not calibrated",
    37: "PWM cycle overrun",
    38: "overheated",
    39: "started outside the position bounds",
    40: "supply under 4 V",
    41: "configuration changed while running",
    42: "no commutation angle",
    43: "no valid position",
    44: "driver could not be enabled",
    45: "stop position combined with limits",
    46: "timing violation",
    47: "back-EMF feedforward without an acceleration limit",
    48: "invalid position bounds",
    49: "position error too large",
    50: "velocity error too large",
}

# These share the fault register, but only name what held the torque back in that cycle.
FIRST_LIMITER = 96
VOLTAGE_LIMITER, TORQUE_CAP_LIMITER = 98, 102
LIMITER_NAMES = {
    96: "velocity",
    97: "power",
    VOLTAGE_LIMITER: "voltage",
    99: "current",
    100: "FET heat",
    101: "motor heat",
    TORQUE_CAP_LIMITER: "torque cap",
    103: "position bounds",
    104: "flux braking",
    105: "field weakening",
}


def is_fault(code: int) -> bool:
    return code != 0 and code < FIRST_LIMITER


def describe_mode(mode: int) -> str:
    return f"mode {mode} ({MODE_NAMES.get(mode, 'unknown')})"


def describe_code(code: int) -> str:
    if code >= FIRST_LIMITER:
        return f"limiter {code} ({LIMITER_NAMES.get(code, 'unknown')})"
    return f"fault {code} ({FAULT_NAMES.get(code, 'unknown')})"


def describe_driver_faults(words: Sequence[int]) -> str:
    return f"the gate driver's registers 0x140 and 0x141 read {words[0]:#06x} and {words[1]:#06x}"
