"""The examples of the manual: a format, a check and a target are each one file."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import acquire
from tests.support.foreign import KD, KP, pd_log


@pytest.mark.slow
def test_a_format_a_check_and_a_target_are_each_found_where_they_are_put():
    manual = (Path(__file__).parents[2] / "docs/development.md").read_text()
    shutil.copytree(Path(acquire.__file__).parent, "acquire")
    examples = re.findall(r"```python\n# (\S+)\n(.*?)```", manual, re.DOTALL)
    assert len(examples) == 3
    for name, text in examples:
        Path(name).write_text(text)
    log = pd_log(6.0)
    np.save("log.npy", np.column_stack([log["t"], log["q"], log["goal"]]))
    for words in (
        f"import log.npy --name m --out logs --kp-nm-rad {KP} --kd-nm-s-rad {KD}",
        "scorecard --evidence logs",
    ):
        subprocess.run([sys.executable, "-m", "acquire", *words.split()], check=True, capture_output=True)
    (motor,) = json.loads(Path("scorecard/scorecard.json").read_text())["stations"]
    export = json.loads(Path("scorecard/identified/imported_m.json").read_text())["export"]
    assert motor["logs"]["m_log"]["source"]["format"] == "numpy_rows"
    assert list(motor["checks"])[-1] == "light_rotor"
    assert "light rotor" in Path("scorecard/report.html").read_text()
    assert export["pybullet"]["jointDamping"] == export["mujoco"]["damping_nm_s_rad"]
