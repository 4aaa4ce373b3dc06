"""Each log gives what its motion can show."""

from collections.abc import Sequence

from acquire.data.reading import FEWEST_ROWS
from acquire.evidence.imported import ImportedLog
from acquire.identify.direct.locked import is_locked, locked_terms
from acquire.identify.direct.regression import TorqueSamples
from acquire.identify.direct.sliding import sliding_terms
from acquire.identify.direct.steady_ripple import steady_ripple
from acquire.twin.measurement import Measurement


def direct_terms(logs: Sequence[ImportedLog]) -> dict[str, Measurement]:
    usable = [samples for samples in map(TorqueSamples.of, logs) if len(samples.torque_nm) >= FEWEST_ROWS]
    locked, free = ([samples for samples in usable if is_locked(samples) == wanted] for wanted in (True, False))
    terms = (locked_terms(locked) if locked else {}) | (sliding_terms(free) if free else {})
    ratio = next((log.record["output_per_rotor"] for log in logs if log.record["output_per_rotor"]), None)
    return terms | ({"ripple": ripple} if (ripple := steady_ripple(free, ratio)) else {})
