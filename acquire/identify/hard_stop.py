"""How well a hard stop serves as a datum: where it is found each time, and how stiff it is."""

import math
from collections.abc import Sequence

import numpy as np
import scipy

from acquire.evidence.run import Run, conversion_of, segment_rows, settled_means
from acquire.plan.station import Station
from acquire.protocol.encoder import POSITION_STEPS_PER_REV
from acquire.twin.measurement import Measurement
from acquire.uncertainty.estimate import Estimate, TermSpec, too_loose

_FEWEST_TOUCHES = 3


def stop_terms(runs: Sequence[Run], station: Station, torque_scale: Estimate) -> dict[str, Measurement]:
    command = f"acquire hardstop --can-id {station.can_id}" + (" --touches 20" if runs else "")
    remedy = command if station.stop else ""
    repeat = TermSpec("rad", "σ of the angle at contact, within each run; chi-square interval", remedy)
    stiffness = TermSpec("N·m/rad", "slope of torque against angle at each touch; t-interval", remedy)
    if not runs or not station.stop:
        lack = "There is no usable hardstop run" if station.stop else "The station declares no stop"
        return {"stop_repeat": repeat.not_run(lack), "stop_stiffness": stiffness.not_run(lack)}
    return {
        "stop_repeat": _repeat(repeat, runs, station.stop.repeat_gate_rad),
        "stop_stiffness": _stiffness(stiffness, runs, station.stop.stiffness_gate_nm_rad, torque_scale),
    }


def _gate(passes: bool, fails: bool) -> str:
    return "pass" if passes else "fail" if fails else "undecided"


def _repeat(spec: TermSpec, runs: Sequence[Run], gate_rad: float) -> Measurement:
    """Each run about its own mean, since a geared board's zero may move when its power is cycled."""
    contacts_rad = [settled_means(run, "contact ")[:, 0] for run in runs]
    dof = sum(len(run_rad) - 1 for run_rad in contacts_rad)
    if dof < _FEWEST_TOUCHES - 1:
        return spec.refused(f"It rests on fewer than {_FEWEST_TOUCHES} touches")
    step_rad = conversion_of(runs[0].record).rad_per_rev / POSITION_STEPS_PER_REV
    sigma_rad = math.sqrt(max(sum(len(run_rad) * run_rad.var() for run_rad in contacts_rad) / dof, step_rad**2 / 12))
    high_rad, low_rad = sigma_rad * np.sqrt(dof / scipy.stats.chi2.ppf([0.025, 0.975], dof))
    gate = _gate(high_rad <= gate_rad, low_rad > gate_rad)
    # Any σ from under 20 touches is looser than ±50%. It is given all the same where it settles the gate.
    loose = gate == "undecided" and high_rad > 1.5 * sigma_rad
    objection = "Its interval is over ±50%, and spans the gate" if loose else None
    return spec.between(sigma_rad, low_rad, high_rad, objection, gate=gate, gate_value=gate_rad)


def _stiffness(spec: TermSpec, runs: Sequence[Run], gate_nm_rad: float, torque_scale: Estimate) -> Measurement:
    slopes_nm_rad = []
    for run in runs:
        for label in segment_rows(run, "contact "):
            steps = settled_means(run, f"press {label.split()[-1]} step ")
            # Under the torque with which it crept in, friction holds the shaft where it is.
            pressed = steps[np.abs(steps[:, 1]) > run.record["station"]["stop"]["creep_cap_nm"]]
            if len(pressed) > 1 and np.ptp(pressed[:, 0]):
                slopes_nm_rad.append(np.polyfit(pressed[:, 0] - pressed[0, 0], pressed[:, 1], 1)[0])
    if (count := len(slopes_nm_rad)) < _FEWEST_TOUCHES:
        return spec.refused(f"Fewer than {_FEWEST_TOUCHES} touches moved the shaft in two steps above creep_cap_nm")
    estimate = Estimate(float(np.mean(slopes_nm_rad)), float(scipy.stats.sem(slopes_nm_rad)), count - 1).times(
        torque_scale
    )
    low, high = estimate.value - estimate.half_width, estimate.value + estimate.half_width
    gate = _gate(low >= gate_nm_rad, high < gate_nm_rad)
    return spec.answer(estimate, too_loose(estimate), gate=gate, gate_value=gate_nm_rad)
