"""Friction, from torque against speed."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from acquire.identify.direct.regression import DOF, TorqueSamples, resampled_fits
from acquire.plan.tape import Floats
from acquire.twin.measurement import Measurement
from acquire.uncertainty.estimate import Estimate, TermSpec, too_loose

_METHOD = "torque against speed while sliding, with inertia and gravity free; blocks resampled"
_REMEDY = "import a slow ramp of speed, both ways"
_REVERSED = "It comes out negative, so the torque's sign is reversed against the position's"
_REVERSE = "negate the torque's column, and import the log again"
_SLOWEST_SHARE = 0.05  # Of the top speed. Below it, the shaft may stick.
_SLOWEST_RAD_S = 0.02
_LEAST_SPREAD = 0.3  # Of the speeds, as a share of the top speed.
_FEWEST_ROWS = 100
_CURVED_SHARE = 0.03  # No real friction is a straight line in speed to better than this.


def sliding_terms(logs: Sequence[TorqueSamples]) -> dict[str, Measurement]:
    """Each log by itself, since they may be of different days and loads. The interval spans all that measure a term."""
    found, terms = [_of_one_log(samples) for samples in logs], {}
    for name in dict.fromkeys(name for of_log in found for name in of_log):
        every = [of_log[name] for of_log in found if name in of_log]
        measured = [term for term in every if term.measured and term.details == every[0].details] or every[:1]
        terms[name] = measured[0]
        if len(measured) > 1:
            values, lows, highs = np.array([(term.value, term.low, term.high) for term in measured]).T
            apart = "The logs disagree. Give each state of the motor its own name" if lows.max() > highs.min() else None
            spec = TermSpec(measured[0].unit, _METHOD, "")
            terms[name] = spec.between(values.mean(), lows.min(), highs.max(), apart, **measured[0].details)
    return terms


def _of_one_log(samples: TorqueSamples) -> dict[str, Measurement]:
    coulomb, viscous = TermSpec("N·m", _METHOD, _REMEDY), TermSpec("N·m·s/rad", _METHOD, _REMEDY)
    angle_rad, speed_rad_s, accel_rad_s2, torque_nm = samples[1:5]
    top_rad_s = np.quantile(np.abs(speed_rad_s), 0.95)
    rows = np.abs(speed_rad_s) > max(_SLOWEST_SHARE * top_rad_s, _SLOWEST_RAD_S)
    if rows.sum() < _FEWEST_ROWS:
        return {
            "coulomb": coulomb.refused("The shaft hardly slid"),
            "viscous": viscous.refused("The shaft hardly slid"),
        }
    is_one_way = abs(np.sign(speed_rad_s[rows]).mean()) > 0.9
    if is_one_way and np.ptp(angle_rad[rows]) < np.pi * 2:
        words = "One way, and in under a turn, friction cannot be told from a load"
        return {"coulomb": coulomb.refused(words), "viscous": viscous.refused(words)}

    def fits(*first: Floats) -> Floats:
        rough = samples.smooth(np.column_stack([np.sign(speed_rad_s), np.sin(angle_rad), np.cos(angle_rad), torque_nm]))
        table = np.column_stack([rough[:, 0], *first, rough[:, 1:]])[rows]
        return resampled_fits(table[:, :-1], table[:, -1], samples.rate_hz)

    def answer(spec: TermSpec, drawn: Floats, of_timing: float = 0.0, **details: float) -> Measurement:
        estimate = Estimate(float(drawn[0]), float(drawn[1:].std()), DOF).widened(_CURVED_SHARE * drawn[0], of_timing)
        if estimate.value < -estimate.half_width and samples.torque_nm[rows] @ speed_rad_s[rows] < 0:
            return dataclasses.replace(spec, remedy=_REVERSE).answer(estimate, _REVERSED, **details)
        return spec.answer(estimate, too_loose(estimate), **details)

    low_rad_s, usual_rad_s, high_rad_s = np.quantile(np.abs(speed_rad_s[rows]), [0.05, 0.5, 0.95]).tolist()
    if high_rad_s - low_rad_s < _LEAST_SPREAD * high_rad_s:
        words = f"At the one speed of {usual_rad_s:.3g} rad/s, dry and viscous friction cannot be told apart"
        both = answer(TermSpec("N·m", _METHOD, ""), fits()[:, 0], speed_rad_s=usual_rad_s)
        return {"coulomb": coulomb.refused(words), "viscous": viscous.refused(words), "friction_at_speed": both}
    drawn = fits(speed_rad_s, accel_rad_s2)
    # A torque that is logged a little early or late turns some of the inertia into damping.
    changing_nm_s = np.gradient(samples.smooth(torque_nm))[rows] * samples.rate_hz
    of_timing = samples.tick_s / 4 * (changing_nm_s @ speed_rad_s[rows]) / np.sum(speed_rad_s[rows] ** 2)
    return {"coulomb": answer(coulomb, drawn[:, 0]), "viscous": answer(viscous, drawn[:, 1], float(of_timing))}
