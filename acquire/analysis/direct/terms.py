"""Each log gives what its motion can show."""

from collections.abc import Sequence

from acquire.analysis.direct.locked import is_locked, locked_terms
from acquire.analysis.direct.motion import Motion
from acquire.analysis.direct.sliding import sliding_terms
from acquire.analysis.direct.steady_ripple import steady_ripple
from acquire.analysis.terms import Measurement
from acquire.evidence.imported import ImportedLog
from acquire.logs.tidying import FEWEST_ROWS


def direct_terms(logs: Sequence[ImportedLog]) -> dict[str, Measurement]:
    motions = [motion for motion in map(Motion.of, logs) if len(motion.torque_nm) >= FEWEST_ROWS]
    locked, free = ([each for each in motions if is_locked(each) == wanted] for wanted in (True, False))
    terms = (locked_terms(locked) if locked else {}) | (sliding_terms(free) if free else {})
    ratio = next((log.record["output_per_rotor"] for log in logs if log.record["output_per_rotor"]), None)
    return terms | ({"ripple": ripple} if (ripple := steady_ripple(free, ratio)) else {})
