"""Backlash from a filmed staircase: where the output lies in its play at each hold."""

import math
from dataclasses import dataclass

import numpy as np
import scipy

from acquire.evidence.run import Run, segment_rows
from acquire.plan.tape import Floats
from acquire.tags.encoder import EncoderPath
from acquire.tags.following import Following
from acquire.uncertainty.estimate import Estimate

FEWEST_LEVELS = 3
_SETTLING_SHARE = 0.35  # Of a hold.
_FEWEST_FRAMES = 3
_CLEAR_OF_TURN = 1.5  # Times the play.
_PINNING = 1.3  # A weight of this many times the friction holds the play shut, whichever way the shaft came.
_MOST_SCATTER_SHARE = 0.1
_MOST_PINNED_GAP_SHARE = 0.25  # Of the largest gap between up and down.


@dataclass(frozen=True, eq=False)
class Levels:
    """A row for each level that was seen on every pass. The columns are up, of both passes, and down."""

    encoder_rad: Floats
    offset_rad: Floats  # The tag less the encoder, positive the way that the encoder counts.
    torque_nm: Floats
    drift_rad: float  # How far the two passes upward differ, RMS.


@dataclass(frozen=True, eq=False)
class FilmedPlay:
    estimate: Estimate
    across_reversal: bool
    lower_bound_because: str | None


def settled_levels(run: Run, encoder: EncoderPath, following: Following) -> Levels:
    ratio, then_s = following.ratio.value, following.t_s - following.latency_s.value
    offset_rad = np.sign(ratio) * (following.tag_rad - ratio * following.encoder_rad)
    columns = np.column_stack([following.encoder_rad, offset_rad, encoder.torque_nm(then_s)])
    holds = {}
    for label, rows in segment_rows(run, "hold ").items():
        first_s, last_s = run.t_s[rows[[0, -1]]]
        settled = (then_s >= first_s + _SETTLING_SHARE * (last_s - first_s)) & (then_s <= last_s)
        if settled.sum() >= _FEWEST_FRAMES:
            holds[label] = columns[settled].mean(axis=0)
    numbers = [label.split()[-1] for label in holds if label.startswith("hold up ")]
    passes = [[holds.get(f"hold {way} {number}") for way in ("up", "down", "again")] for number in numbers]
    if not (whole := [one_pass for one_pass in passes if all(hold is not None for hold in one_pass)]):
        return Levels(none := np.zeros((0, 2)), none, none, 0.0)
    up, down, again = np.array(whole).transpose(1, 2, 0)
    # After a turn, small steps go into the friction's dead band and the play, and do not get to the other flank.
    since_turn_rad = np.minimum(up[0] - following.encoder_rad.min(), following.encoder_rad.max() - down[0])
    clear = since_turn_rad * abs(ratio) > _CLEAR_OF_TURN * np.median(np.abs(down[1] - up[1])) + following.bias_rad
    encoder_rad, offset_rad, torque_nm = np.dstack([(up + again) / 2, down])[:, clear]
    return Levels(encoder_rad, offset_rad, torque_nm, math.sqrt(np.mean((again[1] - up[1]) ** 2)))


def measure_backlash(levels: Levels, bias_rad: float) -> FilmedPlay | None:
    """None if too few levels were seen."""
    if len(levels.offset_rad) < FEWEST_LEVELS:
        return None
    weight_nm, friction_nm = levels.torque_nm.mean(axis=1), abs(np.median(np.diff(levels.torque_nm))) / 2
    gaps_rad = np.diff(levels.offset_rad)[:, 0]
    shut = np.abs(gaps_rad) < max(3 * bias_rad, _MOST_PINNED_GAP_SHARE * np.abs(gaps_rad).max())
    sides = np.where(shut & (np.abs(weight_nm) > _PINNING * friction_nm), np.sign(weight_nm), 0.0)
    dragged = _up_less_down(gaps_rad, bias_rad, levels.drift_rad)
    if dragged.lower_bound_because is None:
        return dragged
    if min((sides > 0).sum(), (sides < 0).sum()) >= FEWEST_LEVELS:
        return _across_reversal(levels, sides, bias_rad)
    if sides.any() and dragged.estimate.value <= 2 * dragged.estimate.half_width:
        return FilmedPlay(dragged.estimate, False, "the load's weight holds the play shut on one side")
    return dragged


def _up_less_down(gaps_rad: Floats, bias_rad: float, drift_rad: float) -> FilmedPlay:
    """Drag leaves the output behind by all of the play, at every level alike. Without it, the output coasts."""
    mean_rad = float(gaps_rad.mean())
    estimate = Estimate(abs(mean_rad), float(scipy.stats.sem(gaps_rad)), len(gaps_rad) - 1).widened(bias_rad / 10)
    # A knock between two passes puts the gap out by half of itself, at the most.
    estimate = estimate.widened(drift_rad / 4)
    alike = gaps_rad.std(ddof=1) <= math.hypot(bias_rad, _MOST_SCATTER_SHARE * mean_rad)
    taken_up = mean_rad > estimate.half_width and alike
    return FilmedPlay(
        estimate, False, None if taken_up else "no load was seen to take up the play, or the camera moved"
    )


def _across_reversal(levels: Levels, sides: Floats, bias_rad: float) -> FilmedPlay:
    """A pendulum leans on one flank to one side of its bottom, and on the other beyond. The step is the play."""
    pinned = sides != 0
    columns = np.column_stack([-sides / 2, levels.encoder_rad.mean(axis=1), np.ones(len(sides))])[pinned]
    offset_rad, influence = levels.offset_rad.mean(axis=1)[pinned], np.linalg.pinv(columns)
    values, dof = influence @ offset_rad, len(offset_rad) - 3
    sd_rad = np.linalg.norm(offset_rad - columns @ values) / math.sqrt(dof) * np.linalg.norm(influence[0])
    return FilmedPlay(
        Estimate(float(values[0]), float(sd_rad), dof).widened(bias_rad / 2, levels.drift_rad / 4), True, None
    )
