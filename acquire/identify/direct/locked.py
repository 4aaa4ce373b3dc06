"""The gear's play and stiffness, from ramps of torque against a locked output."""

import dataclasses
import itertools
import math
from collections.abc import Sequence

import numpy as np

from acquire.identify.direct.regression import TorqueSamples
from acquire.twin.measurement import Measurement
from acquire.uncertainty.estimate import Estimate, TermSpec, too_loose

_METHOD = "the line midway between loading and unloading, on each flank; from its spread over flanks and loads"
_REMEDY = "import slow ramps of torque, both ways, up to several times the friction"
_TAKEN = "The output is taken to have been locked, and the give of whatever held it is counted in."
_MOST_TRAVEL_RAD, _LEAST_CORRELATION = 1.0, 0.8
_PLAINLY_LOCKED_RAD = 0.1
_SPANS = ((0.45, 0.9), (0.45, 0.75), (0.6, 0.9))  # Of the way from the middle to a flank's end.


def is_locked(samples: TorqueSamples) -> bool:
    """The shaft goes only as far as the torque winds it up."""
    if not (np.ptp(samples.torque_nm) and 0 < np.ptp(samples.angle_rad) < _MOST_TRAVEL_RAD):
        return False
    return bool(np.corrcoef(samples.angle_rad, samples.torque_nm)[0, 1] > _LEAST_CORRELATION)


def locked_terms(logs: Sequence[TorqueSamples]) -> dict[str, Measurement]:
    specs = {"gear_stiffness": TermSpec("N·m/rad", _METHOD, _REMEDY), "backlash": TermSpec("rad", _METHOD, _REMEDY)}
    samples = max(logs, key=lambda samples: np.ptp(samples.torque_nm))
    if min(samples.torque_nm.max(), -samples.torque_nm.min()) < 0.25 * np.ptp(samples.torque_nm):
        return {name: spec.refused("The torque was ramped only one way") for name, spec in specs.items()}
    lines = np.array([_midline(samples, side, span) for span, side in itertools.product(_SPANS, (1, -1))])
    slopes_nm_rad, zeros_rad = lines.T.reshape(2, len(_SPANS), 2)
    plays_rad = zeros_rad[:, 0] - zeros_rad[:, 1]
    # The spread is that of a curve about a line, and no sample of a noise.
    estimates = {
        "gear_stiffness": Estimate(float(slopes_nm_rad[0].mean()), float(slopes_nm_rad.std(ddof=1)), math.inf),
        "backlash": Estimate(float(plays_rad[0]), float(np.linalg.norm(zeros_rad.std(axis=0, ddof=1))), math.inf),
    }
    could_hang = np.ptp(samples.angle_rad) > _PLAINLY_LOCKED_RAD and too_loose(estimates["backlash"])
    doubt = "With no play and so much travel, this could be a pendulum or a spring" if could_hang else None
    terms = {name: specs[name].answer(estimate, doubt, too_loose(estimate)) for name, estimate in estimates.items()}
    return {name: dataclasses.replace(term, reason=term.reason or _TAKEN) for name, term in terms.items()}


def _midline(samples: TorqueSamples, side: int, span: tuple[float, float]) -> tuple[float, float]:
    """Its slope, and the angle at which it has no torque. Friction adds one way what it takes the other."""
    middle_rad, half_rad = (samples.angle_rad.max() + samples.angle_rad.min()) / 2, np.ptp(samples.angle_rad) / 2
    from_middle_rad, way = samples.angle_rad - middle_rad, np.sign(samples.speed_rad_s)
    shares = side * from_middle_rad / half_rad
    # By the distance covered, so that a shaft that sticks counts for nothing.
    weights = np.sqrt(np.abs(samples.speed_rad_s)) * ((span[0] < shares) & (shares < span[1]))
    columns = np.column_stack([from_middle_rad, np.ones(len(way)), way * from_middle_rad, way])
    (slope, at_middle_nm, *_), _, rank, _ = np.linalg.lstsq(columns * weights[:, None], samples.torque_nm * weights)
    return (slope, -at_middle_nm / slope) if rank == columns.shape[1] else (np.nan, np.nan)
