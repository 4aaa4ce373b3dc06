"""What a ready motor's card says: how good its plain export is, and which command to use."""

import shlex

from acquire.judge.gate import TWIN_GRADE
from acquire.judge.ladder import MUJOCO
from acquire.scorecard.names import identified_file
from acquire.scorecard.result import Findings
from acquire.scorecard.wording import figure
from acquire.twin.schema import SavedTwin

_WHERE = "In the scorecard's folder, with your model as robot.xml, and this motor's joints for *, which is all"


def finding_and_remedy(findings: Findings, twin: SavedTwin) -> tuple[str, str]:
    multiple = findings.worst_test(MUJOCO)
    passes = multiple is not None and multiple <= TWIN_GRADE
    verdict = (
        "was not judged"
        if multiple is None
        else f"{'passes too' if passes else 'does not'}, at {figure(multiple, digits=2)} floors"
    )
    finding = f"The twin passes its gate. Its plain MuJoCo export {verdict}."
    if twin.undeclared_weight_nm:
        return finding, f"It cannot go into a robot yet. {twin.terms['actuator_inertia'].reason}"
    words = ["acquire", "apply", "robot.xml", "--joint", f"*={identified_file(findings.stem)}"]
    command = shlex.join([*words, *(() if passes else ("--for", "mjx")), "--out", "robot_twin.xml"])
    whole = "Train on the whole twin, with acquire.training for MJX, mjlab or Isaac Lab, or twin.hook in plain MuJoCo. "
    return finding, f"{'' if passes else whole}{_WHERE}: {command}"
