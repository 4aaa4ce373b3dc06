"""The configuration of a station's simulated board: factory values, calibrated and set up for the rack."""

import math
import uuid

from acquire.errors import BadInput
from acquire.model.controllers.settings import KT_PER_V_PER_HZ, KT_TIMES_KV, factory_settings
from acquire.plan.station import Station
from acquire.plan.textfile import suggest
from acquire.protocol import firmware

_CALIBRATED_BANDWIDTH_HZ = 200.0


def simulated_serial(can_id: int) -> str:
    return f"{firmware.SIMULATED_SERIAL_PREFIX}{can_id:08d}"


def board_uuid(serial: str) -> bytes:
    return uuid.uuid5(uuid.NAMESPACE_OID, serial).bytes


def board_settings(station: Station, serial: str, *, factory: bool = False) -> dict[str, float]:
    """With `factory`, the board is calibrated and has its id and ratio, and keeps its factory bounds."""
    sim = station.sim
    settings = factory_settings(sim.firmware, sim.family)
    bandwidth_rad_s = math.tau * _CALIBRATED_BANDWIDTH_HZ
    rescale = 1.0 if sim.firmware >= firmware.LIMITER_CODES else firmware.PLL_RESCALE
    calibrated = {
        "id.id": station.can_id,
        "can.prefix": station.can_prefix,
        "motor.poles": 28,
        "motor.Kv": sim.kv_rpm_v,
        "motor.v_per_hz": KT_TIMES_KV / sim.kv_rpm_v / KT_PER_V_PER_HZ,
        "motor.resistance_ohm": sim.resistance_ohm,
        "motor.inductance_q_H": sim.inductance_h,
        "motor_position.rotor_to_output_ratio": station.frame.board_ratio,
        "motor_position.sources.0.pll_filter_hz": _CALIBRATED_BANDWIDTH_HZ / rescale,
        "servo.pid_dq_hz": _CALIBRATED_BANDWIDTH_HZ,
        "servo.pid_dq.kp": bandwidth_rad_s * sim.inductance_h,
        "servo.pid_dq.ki": bandwidth_rad_s * sim.resistance_ohm,
    }
    settings |= {key: value for key, value in calibrated.items() if key in settings}
    if not factory:
        settings |= {"servopos.position_min": math.nan, "servopos.position_max": math.nan}
        settings["servo.max_voltage"] = min(settings["servo.max_voltage"], sim.supply_v + 6.0)
        settings["servo.bemf_feedforward"] = 0.0
        if "servo.flux_brake_min_voltage" in settings:
            settings["servo.flux_brake_min_voltage"] = settings["servo.max_voltage"] - 3.0
    if (source := sim.config.get("motor_position.output.source")) in (
        1,
        2,
    ):  # As it mostly is: a second one, on the output.
        settings |= {f"motor_position.sources.{source:.0f}.{key}": 1 for key in ("type", "reference")}
    for key, value in sim.config.items():
        if key not in settings:
            raise BadInput(f"can{station.can_id}.toml: sim.config has no key {key}. {suggest(key, settings)}")
        settings[key] = int(value) if isinstance(settings[key], int) and value != "nan" else float(value)
    if settings["motor_position.output.source"] not in range(3):
        raise BadInput(f"can{station.can_id}.toml: motor_position.output.source in sim.config must be 0, 1 or 2.")
    if sim.firmware >= firmware.UUID:
        settings |= {f"uuid.uuid.{index}": byte for index, byte in enumerate(board_uuid(serial))}
    # These tables are most of a real configuration, and so of the time that it takes to read.
    settings |= {f"motor.cogging_dq_comp.{index}": 0 for index in range(1024)}
    table = "motor_position.sources.{}.compensation_table.{}"
    return settings | {table.format(source, index): 0 for source in range(3) for index in range(256)}
