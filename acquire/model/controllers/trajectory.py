"""The board's own setpoint: where a command becomes a control position and velocity."""

import math

from acquire.model.compilable import compilable, limited, where

NAN = math.nan


class Trajectory:
    """Without limits the command replaces the setpoint. With either, it is a moving target to catch."""

    def __init__(self) -> None:
        self.position_rev = self.velocity_rev_s = NAN
        self.accel_rev_s2 = 0.0
        self.target_rev = self.velocity_limit = self.accel_limit = NAN
        self.target_rev_s = 0.0
        self.limited = False

    @property
    def complete(self) -> bool:
        return math.isnan(self.target_rev) and self.velocity_rev_s == self.target_rev_s


@compilable
def clear(path: Trajectory) -> None:
    path.position_rev = path.velocity_rev_s = NAN


def aim(
    path: Trajectory, position_rev: float, velocity_rev_s: float, velocity_limit: float, accel_limit: float
) -> None:
    """NaN is no position, or no limit. A negative limit is obeyed, as old firmware obeys it."""
    velocity_rev_s = 0.0 if math.isnan(velocity_rev_s) else velocity_rev_s
    if velocity_rev_s > velocity_limit:
        velocity_rev_s = velocity_limit
    if velocity_rev_s < -velocity_limit:
        velocity_rev_s = -velocity_limit
    path.target_rev, path.target_rev_s = position_rev, velocity_rev_s
    path.velocity_limit, path.accel_limit = velocity_limit, accel_limit
    path.limited = not (math.isnan(velocity_limit) and math.isnan(accel_limit))


@compilable
def glide(path: Trajectory, step_s: float, top_rev_s: float) -> None:
    """With no limits."""
    path.velocity_rev_s, path.accel_rev_s2 = limited(path.target_rev_s, top_rev_s), 0.0
    from_rev = where(path.target_rev == path.target_rev, path.target_rev, path.position_rev)
    path.position_rev, path.target_rev = from_rev + path.velocity_rev_s * step_s, NAN


def chase(path: Trajectory, step_s: float, top_rev_s: float) -> None:
    """Within its limits."""
    before_rev_s = path.velocity_rev_s
    path.accel_rev_s2 = 0.0
    if math.isnan(path.target_rev):
        _approach_velocity(path, step_s)
    elif math.isnan(path.accel_limit):
        _cruise(path, step_s)
        before_rev_s = path.velocity_rev_s
    else:
        _accelerate(path, step_s)
    if abs(path.velocity_rev_s) > top_rev_s:
        before_rev_s = path.velocity_rev_s = math.copysign(top_rev_s, path.velocity_rev_s)
    path.position_rev += (before_rev_s + path.velocity_rev_s) * 0.5 * step_s
    path.target_rev += path.target_rev_s * step_s


def _approach_velocity(path: Trajectory, step_s: float) -> None:
    missing_rev_s = path.target_rev_s - path.velocity_rev_s
    if abs(missing_rev_s) > path.accel_limit * step_s:
        path.accel_rev_s2 = path.accel_limit * (1.0 if missing_rev_s > 0 else -1.0)
        path.velocity_rev_s += path.accel_rev_s2 * step_s
    else:
        path.velocity_rev_s = path.target_rev_s


def _cruise(path: Trajectory, step_s: float) -> None:
    gap_rev = path.target_rev - path.position_rev
    path.velocity_rev_s = path.velocity_limit * math.copysign(1.0, gap_rev)
    if gap_rev * (gap_rev - path.velocity_rev_s * step_s) <= 0.0:
        _arrive(path)


def _accelerate(path: Trajectory, step_s: float) -> None:
    """Full acceleration toward the target, then full braking, as seen from the moving target."""
    limit, speed_limit = path.accel_limit, path.velocity_limit
    gap_rev = path.target_rev - path.position_rev
    before_rev_s = path.velocity_rev_s
    closing_rev_s = before_rev_s - path.target_rev_s
    if abs(closing_rev_s) <= limit * step_s and abs(gap_rev) <= _near_rev(path, step_s):
        _arrive(path)
        return
    braking_rev = closing_rev_s * closing_rev_s / (2.0 * limit) if limit else math.inf
    if abs(before_rev_s) > speed_limit:
        direction = -before_rev_s
    elif closing_rev_s * gap_rev < 0.0 or abs(gap_rev) - abs(closing_rev_s) * step_s <= braking_rev:
        direction = -closing_rev_s
    else:
        direction = gap_rev
    path.accel_rev_s2 = limit * math.copysign(1.0, direction)
    path.velocity_rev_s += path.accel_rev_s2 * step_s
    if abs(before_rev_s) <= speed_limit < abs(path.velocity_rev_s):
        path.velocity_rev_s, path.accel_rev_s2 = math.copysign(speed_limit, before_rev_s), 0.0


def _near_rev(path: Trajectory, step_s: float) -> float:
    return max(abs(path.target_rev_s) * 10.0 / 30000, 4.0 * path.accel_limit * step_s * step_s)


def _arrive(path: Trajectory) -> None:
    path.target_rev, path.velocity_rev_s = NAN, path.target_rev_s
