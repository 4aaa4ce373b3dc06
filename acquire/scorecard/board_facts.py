"""Which board a motor's runs were made on, and what its calibration says of the motor."""

import math

from typing_extensions import TypedDict

from acquire.data.dataset import Dataset
from acquire.model.controllers.settings import torque_constant_nm_a
from acquire.protocol.firmware import describe_version

CALIBRATION = {
    "kt_nm_a": ("Kt", "N·m/A"),
    "kv_rpm_v": ("Kv", "rpm/V"),
    "resistance_ohm": ("resistance", "Ω"),
    "inductance_h": ("inductance", "H"),
    "current_loop_hz": ("current loop", "Hz"),
}


class BoardFacts(TypedDict):
    serial: str | None
    family: str | None
    firmware: str
    kt_nm_a: float | None
    kv_rpm_v: float | None
    resistance_ohm: float | None
    inductance_h: float | None
    current_loop_hz: float | None
    kp_nm_rad: float | None
    kd_nm_s_rad: float | None


def board_facts(dataset: Dataset) -> BoardFacts | None:
    """As the newest usable run found it. The calibration is of the bare motor, before any gear."""
    if not (dataset.station and dataset.usable):
        return None
    board, gains = dataset.usable[-1].record["board"], dataset.usable[-1].record["gains"]
    settings = board["settings"]
    resistance_ohm, bandwidth_hz = settings.get("motor.resistance_ohm"), settings.get("servo.pid_dq_hz")
    if not bandwidth_hz and resistance_ohm and settings.get("servo.pid_dq.ki"):
        bandwidth_hz = settings["servo.pid_dq.ki"] / resistance_ohm / math.tau
    return {
        "serial": board["serial"],
        "family": board.get("family"),
        "firmware": describe_version(board["firmware"]),
        "kt_nm_a": torque_constant_nm_a(settings) or None,
        "kv_rpm_v": settings.get("motor.Kv") or None,
        "resistance_ohm": resistance_ohm or None,
        "inductance_h": settings.get("motor.inductance_q_H") or None,
        "current_loop_hz": bandwidth_hz or None,
        "kp_nm_rad": gains["kp_nm_rad"],
        "kd_nm_s_rad": gains["kd_nm_s_rad"],
    }
