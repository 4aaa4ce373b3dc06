"""The winding's temperature through all the runs of one command, and the guard on it.

Thermistor or none, the winding's resistance tells it too. A Kalman filter explains the board's electrical power, a
quarter of a second at a time, by the cold resistance, the rise, the back-EMF and the dead time's voltage. It also
learns how far each joule warms the winding, so that it does not lag behind a quick one.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from acquire.model.heat import COPPER_PER_K, PHASES, ROOM_C
from acquire.plan.station import Station
from acquire.protocol.board import Board
from acquire.protocol.frames import Sample, Setpoint
from acquire.safety.abort import Abort
from acquire.safety.limits import winding_limit_c

# Of the way from the room to the limit: how warm hard work may make it, and how cool it must be for a run to begin.
WARM_SHARE, COOL_SHARE = 0.85, 0.55
BLIND_FOR_S = 10.0  # The most hard work in a run, where nothing tells the temperature.
_BLOCK_S, _NEAR_K = 0.25, 5.0
_USUAL_K_J, _UNFORESEEN_K_J = 0.05, 0.3  # A winding of 10 g warms by a quarter of a kelvin for each joule.
_GROWTH = 1.5
_COOLING_S = 60.0  # Slower than a winding cools, for as long as no current shows it.
_PRIOR_SDS = (0.3, 0.0, 0.2, 0.15, 0.2)
_COPPER_NOISE, _MECHANICAL_NOISE, _NOISE_W = 0.015, 0.05, 0.15
_LEAST_RESISTANCE_SHARE = 0.3  # Of the board's setting. With less, the power that it reports means nothing.
_CALIBRATION_ERROR, _MOST_FOUND_WARM_K = 0.1, 20.0


class Winding:
    def __init__(self, station: Station, board: Board) -> None:
        self.limit_c, self.has_thermistor = winding_limit_c(station, board), board.has_motor_sensor
        self.peak_c = self._reading_c = self._stretch_from_c = self._stretch_peak_c = self._stretch_rise_k = math.nan
        self._ohm = board.setting("motor.resistance_ohm") if board.reports_power else math.nan
        # The resistance and the back-EMF are shares of what the board believes.
        self._state, self._covariance = np.array([1.0, 0.0, 1.0, 0.0, _USUAL_K_J]), np.diag(np.square(_PRIOR_SDS))
        self._block: list[Sample] = []
        self._found_c = math.nan
        self._began_s = self._known_s = math.inf

    @property
    def is_known(self) -> bool:
        return self.has_thermistor or self._is_estimated

    @property
    def _is_estimated(self) -> bool:
        return bool(self._ohm > 0 and self._state[0] > _LEAST_RESISTANCE_SHARE)

    def level_c(self, share: float) -> float:
        return ROOM_C + share * (self.limit_c - ROOM_C)

    def estimate_c(self, now_s: float) -> float:
        """By the resistance, or NaN."""
        if not self._is_estimated:
            return math.nan
        # A resistance well over the calibrated one may be that of a motor that was warm from the start.
        excess = self._state[0] - 2 * math.sqrt(self._covariance[0, 0]) - 1 - _CALIBRATION_ERROR
        found_k = 0.0 if self.has_thermistor else min(max(0.0, excess) / COPPER_PER_K, _MOST_FOUND_WARM_K)
        return float(ROOM_C + (found_k + self._state[1]) * math.exp(-max(0.0, now_s - self._known_s) / _COOLING_S))

    def temperature_c(self, now_s: float) -> float:
        """The warmer figure, since a thermistor may lag. NaN where nothing tells it."""
        return float(np.fmax(self._reading_c if self.has_thermistor else math.nan, self.estimate_c(now_s)))

    def as_json(self) -> dict[str, Any]:
        learned = {"state": self._state.tolist(), "covariance": self._covariance.tolist(), "ohm": self._ohm}
        return {"peak_c": self.peak_c, "limit_c": self.limit_c, "filter": learned}

    def go_on_from(self, stored: Mapping[str, Any], ended_s: float) -> None:
        """An earlier command knew the cold resistance, which a motor that is still warm cannot show."""
        if (learned := stored["filter"])["ohm"] == self._ohm:
            self._state, self._covariance = np.array(learned["state"], float), np.array(learned["covariance"], float)
            self._known_s, self._found_c = ended_s, ROOM_C

    def ready_c(self, *, works_hard: bool) -> float:
        """How cool it must be for a run to begin. Only hard work waits for a motor that was found warm."""
        return max(self.level_c(COOL_SHARE), _NEAR_K + max(ROOM_C, ROOM_C if works_hard else self._found_c))

    def is_too_warm(self, worked_s: float) -> bool:
        """For another stretch of hard work, after so much of it in this run. It may warm more than the last did."""
        if not self.is_known:
            return worked_s >= BLIND_FOR_S
        now_c = self.temperature_c(self._began_s)
        if (rise_k := self._stretch_peak_c - self._stretch_from_c) >= 0:
            self._stretch_rise_k = rise_k
        is_too_warm = now_c + _GROWTH * self._stretch_rise_k >= self.level_c(WARM_SHARE)
        self._stretch_from_c, self._stretch_peak_c = math.nan if is_too_warm else now_c, now_c
        return is_too_warm

    def begin_run(self, start: Sample, now_s: float) -> None:
        self._block, self._began_s, self._reading_c = [], now_s, start.motor_temperature_c
        self.peak_c, self._stretch_from_c, self._stretch_rise_k = self.temperature_c(now_s), math.nan, 0.0
        self._found_c = self.peak_c if math.isnan(self._found_c) else self._found_c

    def __getstate__(self) -> dict[str, object]:
        """It goes from the loop's process down a pipe, which has no room for the samples."""
        return vars(self) | {"_block": []}

    def check(self, sample: Sample, sent: Setpoint, now_s: float) -> Abort | None:
        self._block.append(sample)
        if (span_s := now_s - self._began_s) < _BLOCK_S:
            return None
        block = self._block[:: 1 + len(self._block) // 128]
        self._reading_c = sorted(read.motor_temperature_c for read in block)[len(block) // 2]
        self._update(block, span_s, now_s)
        self._block, self._began_s, now_c = [], now_s, self.temperature_c(now_s)
        self.peak_c, self._stretch_peak_c = max(now_c, self.peak_c), max(now_c, self._stretch_peak_c)
        # A thermistor has a guard of its own.
        if not (estimate_c := self.estimate_c(now_s)) > max(self.limit_c, ROOM_C + _NEAR_K):
            return None
        limit = f"limits.max_motor_temperature_c is {self.limit_c:g}"
        return Abort("temperature", f"by its resistance, the winding is at {estimate_c:.0f} °C; {limit}")

    def _update(self, block: list[Sample], span_s: float, now_s: float) -> None:
        square_a2 = size_a = work_w = moving_w = power_w = 0.0
        for _, _, velocity_rev_s, torque_nm, current_a, _, _, _, _, _, _, _, _, read_w in block:
            square_a2, size_a, power_w = square_a2 + current_a * current_a, size_a + abs(current_a), power_w + read_w
            work_w, moving_w = work_w + torque_nm * velocity_rev_s, moving_w + abs(torque_nm * velocity_rev_s)
        count, state, covariance = len(block), self._state, self._covariance
        if not math.isfinite(power_w + (copper_w := PHASES * self._ohm * square_a2 / count)):
            return
        passed_s, self._known_s = max(span_s, now_s - self._known_s), now_s
        cooled_k = state[1] * -math.expm1(-passed_s / _COOLING_S)
        heat_j = span_s * copper_w
        state[1] += heat_j * state[4] - cooled_k
        covariance[1] += heat_j * covariance[4]
        covariance[:, 1] += heat_j * covariance[:, 4]
        covariance[1, 1] += (_UNFORESEEN_K_J * heat_j) ** 2 + min(10 * abs(cooled_k), abs(state[1])) ** 2
        per_k = copper_w * COPPER_PER_K * max(state[0], _LEAST_RESISTANCE_SHARE)
        slopes = np.array([copper_w, per_k, math.tau * work_w / count, PHASES * size_a / count, 0.0])
        noise_w = _COPPER_NOISE * copper_w + _MECHANICAL_NOISE * math.tau * moving_w / count
        spread = covariance @ slopes
        gain = spread / (slopes @ spread + (noise_w + _NOISE_W) ** 2)
        state += gain * (power_w / count - slopes @ state)
        covariance -= np.outer(gain, spread)
