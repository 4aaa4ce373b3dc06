"""Format 1, as the contract states it, read with numpy and json alone."""

import hashlib
import json

import numpy as np

FLOAT32 = """cmd_position_rev cmd_velocity_rev_s cmd_feedforward_nm cmd_kp_scale cmd_kd_scale cmd_max_torque_nm
position_rev velocity_rev_s torque_nm q_current_a control_position_rev control_velocity_rev_s voltage_v temperature_c
d_current_a power_w"""
KEYS = """format type kind can_id command_id status abort stop_confirmed simulated tape npz_sha256 origin_rev segments
sent options command_line station board adapter preflight timing limiter_counts software realtime_priority"""


def test_the_files_of_a_run(bench):
    (path,) = bench.tape().paths
    assert sorted(each.name for each in path.parent.iterdir()) == [
        f"can14_tape.{e}" for e in ("json", "npz", "tape.csv")
    ]
    record = json.loads(path.read_text(), parse_constant=lambda constant: 1 / 0)
    assert set(KEYS.split()) <= set(record)
    assert (record["format"], record["type"], record["status"], record["abort"]) == (1, "run", "complete", None)
    assert record["npz_sha256"] == hashlib.sha256(path.with_suffix(".npz").read_bytes()).hexdigest()
    assert record["board"]["settings"]["servopos.position_min"] is None
    assert "sim" not in record["station"]

    rows = dict(np.load(path.with_suffix(".npz"), allow_pickle=False))
    kinds = {
        name: column.dtype.name.rstrip("136248") if column.dtype.kind == "i" else column.dtype.name
        for name, column in rows.items()
    }
    assert kinds == {
        **dict.fromkeys(["t_s", "t_reply_s", "wall"], "float64"),
        **dict.fromkeys([*FLOAT32.split(), "motor_temperature_c"], "float32"),
        **dict.fromkeys(["cmd_mode", "mode", "fault", "board_ms", "segment", "tape_row"], "int"),
        "replied": "bool",
    }
    first = np.flatnonzero(rows["cmd_mode"] == 10)[0]
    assert rows["mode"][first] == 0
    assert (list(rows["cmd_mode"][-2:]), list(rows["mode"][-2:])) == ([0, -1], [10, 0])
    assert list(rows["tape_row"][rows["tape_row"] >= 0]) == list(range(1400))
