"""The winding's temperature while a gait is repeated. Its torque is kept up, so hot magnets cost current."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from acquire.duty.demand import Demand
from acquire.model.actuator import Actuator
from acquire.model.envelope import Envelope
from acquire.model.heat import ROOM_C, Warming
from acquire.plan.tape import Floats

RUINED_C = 300.0  # Past this the figures mean nothing, and so stay there.
_STEPS, _SHORTEST_STEP_S = 2400, 0.1
_LATER_S = np.cumsum(np.minimum(1.02 ** np.arange(700.0), 30.0))  # Some four hours.
_FLUX_SHARES = np.linspace(0.5, 1.2, 8)
_MODEL_SD = 0.04  # Of the rise. Two nodes are no whole motor.
_SDS = 2.0


class Heated(NamedTuple):
    t_s: Floats
    winding_c: Floats
    flux_share: Floats


def times_s(duration_s: float) -> Floats:
    """They go on after the duration, in longer steps."""
    within_s = np.linspace(0.0, duration_s, 1 + min(_STEPS, math.ceil(duration_s / _SHORTEST_STEP_S)))
    return np.hstack([within_s, duration_s + _LATER_S])


def heated(twin: Actuator, demand: Demand, t_s: Floats, ambient_c: float) -> Heated:
    envelope, ends_s = Envelope(twin), np.r_[0.0, demand.spans_s.cumsum()]
    strides, into_s = np.divmod(t_s, ends_s[-1])
    sums = (
        np.r_[0.0, np.cumsum(envelope.current_a(demand.torque_nm, flux) ** 2 * demand.spans_s)] for flux in _FLUX_SHARES
    )
    squares_a2 = np.diff([strides * line[-1] + np.interp(into_s, ends_s, line) for line in sums]) / np.diff(t_s)
    warming, course = Warming(twin.terms, ambient_c - ROOM_C), np.empty((len(t_s), 2))
    warming.after(1e-3, 0.0)
    joint = warming.joint
    course[:] = ambient_c, joint.flux_share
    for row, (span_s, by_flux) in enumerate(zip(np.diff(t_s).tolist(), squares_a2.T, strict=True), 1):
        winding_c = ROOM_C + warming.after(span_s, float(np.interp(joint.flux_share, _FLUX_SHARES, by_flux)))[0]
        course[row] = winding_c, joint.flux_share
        if winding_c > RUINED_C:
            course[row:] = RUINED_C, max(joint.flux_share, _FLUX_SHARES[0])
            break
    return Heated(t_s, course[:, 0], course[:, 1])


def interval_c(own: Heated, drawn: Sequence[Heated], ambient_c: float) -> tuple[Floats, Floats]:
    """From the spread of the rises' logarithms, over twins that are drawn from the terms' uncertainty."""
    rises = np.log(np.maximum([other.winding_c - ambient_c for other in drawn], 1e-9))
    times = np.exp(_SDS * np.hypot(rises.std(axis=0, ddof=1), _MODEL_SD))
    rise_k = own.winding_c - ambient_c
    low_c = np.where(
        own.winding_c < RUINED_C, ambient_c + rise_k / times, np.min([other.winding_c for other in drawn], axis=0)
    )
    return low_c, np.minimum(ambient_c + rise_k * times, RUINED_C)


def time_to_s(t_s: Floats, winding_c: Floats, limit_c: float) -> float | None:
    if not (over := winding_c >= limit_c).any():
        return None
    around = slice(max(0, int(over.argmax()) - 1), int(over.argmax()) + 1)
    return float(np.interp(limit_c, winding_c[around], t_s[around]))
