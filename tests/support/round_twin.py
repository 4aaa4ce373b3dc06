"""A saved twin with round electrical and thermal figures."""

import json

OHM, RTH_K_W, TIME_S = 0.5, 4.0, 30.0


def with_round_limits(saved_twin):
    """Its housing stays as cool as the room, and its magnets do not fade. Gives its path, N·m/A and V·s/rad."""
    saved = json.loads(saved_twin.read_text())
    terms, settings = saved["twin"]["terms"], saved["twin"]["controller"]["settings"]
    kt_nm_a = 8.27 / settings["motor.Kv"]
    terms |= {"kt": {"nm_a": kt_nm_a}, "resistance": {"ohm": OHM}, "modulation": {"share": 0.5, "across_share": 0.0}}
    terms |= {"winding_rth": {"k_w": RTH_K_W, "time_s": TIME_S}, "housing_rth": {"k_w": 1e-6, "time_s": 100.0}}
    saved_twin.write_text(json.dumps(saved | {"winding_limit_c": 100.0}))
    ratio = settings["motor_position.rotor_to_output_ratio"] * saved["twin"]["controller"]["output_per_board"]
    return saved_twin, kt_nm_a / ratio * terms["torque_scale"]["factor"], kt_nm_a / 1.5 / ratio
