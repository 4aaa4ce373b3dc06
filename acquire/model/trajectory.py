"""The board's own setpoint: where a command becomes a control position and velocity."""

import math

NAN = math.nan


class Trajectory:
    """Without limits the command replaces the setpoint. With either, it is a moving target to catch."""

    def __init__(self) -> None:
        self.position_rev = self.velocity_rev_s = NAN
        self.accel_rev_s2 = 0.0
        self._target_rev = self._velocity_limit = self._accel_limit = NAN
        self._target_rev_s = 0.0
        self._limited = False

    def clear(self) -> None:
        self.position_rev = self.velocity_rev_s = NAN

    @property
    def complete(self) -> bool:
        return math.isnan(self._target_rev) and self.velocity_rev_s == self._target_rev_s

    def aim(self, position_rev: float, velocity_rev_s: float, velocity_limit: float, accel_limit: float) -> None:
        """NaN is no position, or no limit. A negative limit is obeyed, as old firmware obeys it."""
        velocity_rev_s = 0.0 if math.isnan(velocity_rev_s) else velocity_rev_s
        if velocity_rev_s > velocity_limit:
            velocity_rev_s = velocity_limit
        if velocity_rev_s < -velocity_limit:
            velocity_rev_s = -velocity_limit
        self._target_rev, self._target_rev_s = position_rev, velocity_rev_s
        self._velocity_limit, self._accel_limit = velocity_limit, accel_limit
        self._limited = not (math.isnan(velocity_limit) and math.isnan(accel_limit))

    def advance(self, step_s: float, top_rev_s: float) -> None:
        before_rev_s = self.velocity_rev_s
        self.accel_rev_s2 = 0.0
        has_target = self._target_rev == self._target_rev
        if not self._limited:
            if has_target:
                self.position_rev, self._target_rev = self._target_rev, NAN
            before_rev_s = self.velocity_rev_s = self._target_rev_s
        elif not has_target:
            self._approach_velocity(step_s)
        elif math.isnan(self._accel_limit):
            self._cruise(step_s)
            before_rev_s = self.velocity_rev_s
        else:
            self._chase(step_s)
        if abs(self.velocity_rev_s) > top_rev_s:
            before_rev_s = self.velocity_rev_s = math.copysign(top_rev_s, self.velocity_rev_s)
        self.position_rev += (before_rev_s + self.velocity_rev_s) / 2.0 * step_s
        self._target_rev += self._target_rev_s * step_s

    def _approach_velocity(self, step_s: float) -> None:
        missing_rev_s = self._target_rev_s - self.velocity_rev_s
        if abs(missing_rev_s) > self._accel_limit * step_s:
            self.accel_rev_s2 = self._accel_limit * (1.0 if missing_rev_s > 0 else -1.0)
            self.velocity_rev_s += self.accel_rev_s2 * step_s
        else:
            self.velocity_rev_s = self._target_rev_s

    def _cruise(self, step_s: float) -> None:
        gap_rev = self._target_rev - self.position_rev
        self.velocity_rev_s = self._velocity_limit * math.copysign(1.0, gap_rev)
        if gap_rev * (gap_rev - self.velocity_rev_s * step_s) <= 0.0:
            self._arrive()

    def _chase(self, step_s: float) -> None:
        """Full acceleration toward the target, then full braking, as seen from the moving target."""
        limit, speed_limit = self._accel_limit, self._velocity_limit
        gap_rev = self._target_rev - self.position_rev
        before_rev_s = self.velocity_rev_s
        closing_rev_s = before_rev_s - self._target_rev_s
        if abs(closing_rev_s) <= limit * step_s and abs(gap_rev) <= self._near_rev(step_s):
            self._arrive()
            return
        braking_rev = closing_rev_s * closing_rev_s / (2.0 * limit) if limit else math.inf
        if abs(before_rev_s) > speed_limit:
            direction = -before_rev_s
        elif closing_rev_s * gap_rev < 0.0 or abs(gap_rev) - abs(closing_rev_s) * step_s <= braking_rev:
            direction = -closing_rev_s
        else:
            direction = gap_rev
        self.accel_rev_s2 = limit * math.copysign(1.0, direction)
        self.velocity_rev_s += self.accel_rev_s2 * step_s
        if abs(before_rev_s) <= speed_limit < abs(self.velocity_rev_s):
            self.velocity_rev_s, self.accel_rev_s2 = math.copysign(speed_limit, before_rev_s), 0.0

    def _near_rev(self, step_s: float) -> float:
        return max(abs(self._target_rev_s) * 10.0 / 30000, 4.0 * self._accel_limit * step_s * step_s)

    def _arrive(self) -> None:
        self._target_rev, self.velocity_rev_s = NAN, self._target_rev_s
