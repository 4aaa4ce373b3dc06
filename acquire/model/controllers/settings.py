"""A board's configuration as it leaves the factory, under the key names of its firmware version."""

import math
from collections.abc import Mapping

from acquire.protocol import firmware

NAN = math.nan
KT_TIMES_KV = 8.27
KT_PER_V_PER_HZ = 0.248

# Whole numbers and flags are ints here, because the console prints them without decimals.
_EVERY_VERSION: dict[str, float] = {
    "id.id": 1,
    "can.prefix": 0,
    "motor.poles": 0,
    "motor.resistance_ohm": 0.0,
    "motor.cogging_dq_scale": 0.0,
    "motor_position.rotor_to_output_ratio": 1.0,
    "motor_position.output.source": 0,
    "motor_position.output.offset": 0.0,
    "motor_position.output.sign": 1,
    **{
        f"motor_position.sources.{source}.{key}": value
        for source in range(3)
        for key, value in {"type": int(source == 0), "cpr": 16384, "reference": 0, "pll_filter_hz": 400.0}.items()
    },
    "servo.pwm_rate_hz": 30000,
    "servo.pid_position.kp": 4.0,
    "servo.pid_position.ki": 1.0,
    "servo.pid_position.kd": 0.05,
    "servo.pid_position.ilimit": 0.0,
    "servo.pid_position.sign": -1,
    "servo.max_current_desired_rate": 10000.0,
    "servo.current_feedforward": 1.0,
    "servo.bemf_feedforward": 0.0,
    "servo.default_velocity_limit": NAN,
    "servo.default_accel_limit": NAN,
    "servo.default_timeout_s": 0.1,
    "servo.timeout_mode": 12,
    "servo.timeout_max_torque_Nm": 5.0,
    "servo.max_position_slip": NAN,
    "servo.max_velocity_slip": NAN,
    "servo.max_velocity": 500.0,
    "servo.max_current_A": 100.0,
    "servo.max_voltage": 46.0,
    "servo.max_power_W": NAN,
    "servo.fault_temperature": 75.0,
    "servo.enable_motor_temperature": 0,
    "servo.motor_fault_temperature": NAN,
    "servo.position_derate": 0.02,
    "servo.velocity_threshold": 0.0,
    "servo.velocity_zero_capture_threshold": 0.05,
    "servo.voltage_mode_control": 0,
    "servo.fixed_voltage_mode": 0,
    "servopos.position_min": -0.01,
    "servopos.position_max": 0.01,
}

# From which version on: the keys before it, and the keys since.
_CHANGES: dict[int, tuple[dict[str, float], dict[str, float]]] = {
    firmware.BEMF_FAULT: ({"servo.bemf_feedforward": 1.0}, {"servo.bemf_feedforward_override": 0}),
    firmware.LIMITS_OFF: ({"motor.v_per_hz": 0.0}, {"motor.Kv": 0.0}),
    firmware.MARGIN_KEYS: (
        {"servo.derate_temperature": 50.0, "servo.flux_brake_min_voltage": 43.5},
        {"servo.temperature_margin": 25.0, "servo.flux_brake_margin_voltage": 3.0},
    ),
    firmware.LIMITER_CODES: ({}, {"servo.inertia_feedforward": 0.0}),
    firmware.DEFAULT_ACCEL_LIMIT: (
        {"servo.pid_dq.kp": 0.005, "servo.pid_dq.ki": 30.0},
        {
            "servo.default_accel_limit": 50.0,
            "motor.inductance_q_H": 0.0,
            "servo.pid_dq_hz": 100.0,
            "servo.max_regen_power_W": NAN,
            "servo.fault_position_error": NAN,
            "servo.fault_velocity_error": NAN,
            "servo.fw.enable": 0,
        },
    ),
}

_FAMILIES: dict[str, dict[str, float]] = {
    "r4": {},
    "n1": {"servo.max_voltage": 56.0},
    "c1": {"servo.max_voltage": 54.0, "servo.max_current_A": 20.0},
    "x1": {"servo.max_voltage": 56.0, "servo.max_current_A": 120.0, "servo.fault_temperature": 105.0},
}


def factory_settings(version: int = firmware.NEWEST, family: str = "r4") -> dict[str, float]:
    settings = _EVERY_VERSION | _FAMILIES[family]
    for since_version, (before, since) in _CHANGES.items():
        settings |= since if version >= since_version else before
    return settings


def torque_constant_nm_a(settings: Mapping[str, float]) -> float:
    """What the board believes of its motor. Zero until it has been calibrated."""
    if settings.get("motor.Kv"):
        return KT_TIMES_KV / settings["motor.Kv"]
    return KT_PER_V_PER_HZ * settings.get("motor.v_per_hz", 0.0)
