"""The fit's covariance, widened so that draws from it fill the intervals that the scorecard reports."""

import dataclasses
import math
from collections.abc import Mapping

import numpy as np

from acquire.model.actuator import Actuator
from acquire.model.term import Quantity, Term
from acquire.model.terms.ripple import Ripple
from acquire.twin.measurement import Measurement, is_torque
from acquire.twin.schema import ParameterCovariance

SCALE, RIPPLE = "torque_scale.factor", "ripple.size_nm"
_SDS_WIDE = 2 * 1.96
_NUDGE = 1e-6
_LEAST_SCALE_SHARE = 0.5
_MOST_REFUSED_SHARE = 0.25  # A refused inertia's or gear's interval may be many times itself, and hold what cannot be.


def as_reported(twin: Actuator, fitted: ParameterCovariance, terms: Mapping[str, Measurement]) -> ParameterCovariance:
    """An interval also allows for runs that disagree and for the scale of torque. Correlations stay as they are."""
    covariance, scale = fitted, twin.torque_scale
    scale_sd = _sd(terms.get("torque_scale")) if "torque_scale" in twin.by_name else 0.0
    for term in twin.as_counted().terms:
        for quantity in term.quantities:
            sd = _sd(reported := terms.get(quantity.name))
            if reported and not reported.measured and term.group == "drivetrain":
                sd = min(sd, _MOST_REFUSED_SHARE * abs(reported.value or 0.0))
            if sd and is_torque(quantity.unit):
                sd = math.sqrt(max(0.0, sd**2 - (scale_sd * quantity.value(term)) ** 2)) / scale
            covariance = _widened(covariance, term, quantity, sd) if sd else covariance
    if scale_sd:
        covariance = covariance.beside(_alone(SCALE, scale_sd, _LEAST_SCALE_SHARE * scale))
    if isinstance(ripple := twin.by_name.get(Ripple.name), Ripple) and (sd := _sd(terms.get(Ripple.name))):
        covariance = covariance.beside(_alone(RIPPLE, min(sd, ripple.size_nm), 0.0)) if ripple.size_nm else covariance
    return covariance


def _sd(reported: Measurement | None) -> float:
    if not reported or reported.low is None or reported.high is None:
        return 0.0
    return (reported.high - reported.low) / _SDS_WIDE


def _alone(name: str, sd: float, least: float | None) -> ParameterCovariance:
    return ParameterCovariance([name], [[sd**2]], [(least, None)])


def _widened(covariance: ParameterCovariance, term: Term, quantity: Quantity, sd: float) -> ParameterCovariance:
    names = covariance.parameters
    fields = [name.removeprefix(f"{term.name}.") if name.startswith(f"{term.name}.") else None for name in names]
    slopes = np.array([_slope(term, quantity, field) if field else 0.0 for field in fields])
    matrix = covariance.array
    if (variance := slopes @ matrix @ slopes) > 0:
        factors = np.where(slopes != 0, max(1.0, sd / math.sqrt(variance)), 1.0)
        return dataclasses.replace(covariance, matrix=(matrix * factors * factors[:, None]).tolist())
    # The fit held it still: it lay at a bound, or the camera had measured it.
    for field, value in vars(term).items():
        if isinstance(value, float) and field not in fields and (slope := _slope(term, quantity, field)):
            return covariance.beside(_alone(f"{term.name}.{field}", sd / abs(slope), None if quantity.signed else 0.0))
    return covariance


def _slope(term: Term, quantity: Quantity, field: str) -> float:
    step = _NUDGE * (abs(value := term.value_of(field)) or _NUDGE)
    slope = (quantity.value(term.with_values({field: value + step})) - quantity.value(term)) / step
    return slope if math.isfinite(slope) else 0.0
