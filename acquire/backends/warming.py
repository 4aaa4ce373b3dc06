"""How warm a twin's winding is through a motor's runs, from the currents that they had."""

import dataclasses
from collections.abc import Iterable, Sequence

import numpy as np

from acquire.data.electrical import Heating
from acquire.data.log import Log
from acquire.model.heat import Warming
from acquire.model.term import Stage, Term
from acquire.plan.tape import Floats


def rises_k(terms: Iterable[Term], heating: Heating) -> Floats:
    """Of the winding and of the housing, at the end of each block."""
    blocks = zip(np.diff(heating.ends_s).tolist(), heating.square_a2[1:].tolist(), strict=True)
    after = Warming(terms).after
    return np.transpose([(0.0, 0.0), *(after(span_s, square_a2) for span_s, square_a2 in blocks)])


def longest_heatings(logs: Iterable[Log]) -> dict[str, Heating]:
    """One from each cold start."""
    heatings = sorted((log.electrical.heating for log in logs if log.electrical), key=lambda heating: heating.began_s)
    return {heating.since: heating for heating in heatings}


def warmed(logs: Sequence[Log], terms: Sequence[Term]) -> list[Log]:
    """Each begins as warm as the runs before it have left the twin. No measured temperature goes into that."""
    heatings = longest_heatings(logs) if any(term.stage == Stage.HEAT for term in terms) else {}
    courses_k = {since: rises_k(terms, heating) for since, heating in heatings.items()}

    def at_start_k(log: Log) -> tuple[float, float]:
        if not (heatings and log.electrical):
            return 0.0, 0.0
        since, _, _, began_s = log.electrical.heating
        winding_k, housing_k = (float(np.interp(began_s, heatings[since].ends_s, line)) for line in courses_k[since])
        return winding_k, housing_k

    starts_k = zip(logs, map(at_start_k, logs), strict=True)
    return [log if start_k == log.rises_k else dataclasses.replace(log, rises_k=start_k) for log, start_k in starts_k]
