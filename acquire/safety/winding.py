"""The winding's temperature through all the runs of one command, and the guard on it.

With no thermistor it is told by the winding's resistance. A Kalman filter explains the board's electrical power, a
quarter of a second at a time, by four things: the cold resistance, the rise, the back-EMF, and the dead time's voltage.
"""

import math

import numpy as np

from acquire.model.controllers.settings import torque_constant_nm_a
from acquire.model.heat import COPPER_PER_K, PHASES, ROOM_C
from acquire.plan.station import Station
from acquire.protocol.board import Board
from acquire.protocol.frames import Sample, Setpoint
from acquire.safety.abort import Abort
from acquire.safety.limits import winding_limit_c

# Of the way from the room to the limit: where hard work is left out, and where it may begin again.
WARM_SHARE, COOL_SHARE = 0.75, 0.6
BLIND_FOR_S = 10.0  # The most hard work in a run, where nothing tells the temperature.
_BLOCK_S = 0.25
_FASTEST_K_S = 40.0  # At the cap.
_COOLING_S = 60.0  # Slower than a winding cools, for as long as no current shows it.
_TREND_S = 1.5
_PRIOR_SDS = (0.3, 0.0, 0.2, 0.15)
_COPPER_NOISE, _MECHANICAL_NOISE, _NOISE_A2 = 0.015, 0.05, 0.03
_LEAST_RESISTANCE_SHARE = 0.3  # Of the board's setting. With less, the power that it reports means nothing.
_CALIBRATION_ERROR, _MOST_FOUND_WARM_K = 0.1, 20.0


class Winding:
    def __init__(self, station: Station, board: Board) -> None:
        self.limit_c, self.has_thermistor = winding_limit_c(station, board), board.has_motor_sensor
        self.peak_c, self._reading_c, self._rising_k_s = -math.inf, math.nan, 0.0
        self._ohm = board.setting("motor.resistance_ohm") if board.reports_power else math.nan
        nm_per_a = torque_constant_nm_a(board.settings) / station.output_per_rotor
        self._per_cap_a2 = (nm_per_a / station.limits.cap_nm) ** 2
        # The resistance and the back-EMF are shares of what the board believes.
        self._state, self._covariance = np.array([1.0, 0.0, 1.0, 0.0]), np.diag(np.square(_PRIOR_SDS))
        self._block: list[Sample] = []
        self._began_s = self._known_s = math.inf

    @property
    def is_known(self) -> bool:
        return self.has_thermistor or bool(self._ohm > 0 and self._state[0] > _LEAST_RESISTANCE_SHARE)

    def level_c(self, share: float) -> float:
        return ROOM_C + share * (self.limit_c - ROOM_C)

    def temperature_c(self, now_s: float) -> float:
        """NaN where nothing tells it."""
        if self.has_thermistor or not self.is_known:
            return self._reading_c
        # A resistance well over the calibrated one may be that of a motor that was warm from the start.
        found_k = min(max(0.0, self._state[0] - 1 - _CALIBRATION_ERROR) / COPPER_PER_K, _MOST_FOUND_WARM_K)
        return float(ROOM_C + (found_k + self._state[1]) * math.exp(-max(0.0, now_s - self._known_s) / _COOLING_S))

    def is_too_warm(self, span_s: float, worked_s: float) -> bool:
        """For hard work of this length, after so much of it in this run."""
        if not self.is_known:
            return worked_s >= BLIND_FOR_S
        foreseen_c = self.temperature_c(self._began_s) + max(0.0, self._rising_k_s) * span_s
        return foreseen_c >= self.level_c(WARM_SHARE)

    def begin_run(self, start: Sample, now_s: float) -> None:
        self._block, self._began_s, self._rising_k_s = [], now_s, 0.0
        self._reading_c = start.motor_temperature_c
        self.peak_c = self.temperature_c(now_s)

    def __getstate__(self) -> dict[str, object]:
        """It goes from the loop's process down a pipe, which has no room for the samples."""
        return vars(self) | {"_block": []}

    def check(self, sample: Sample, sent: Setpoint, now_s: float) -> Abort | None:
        self._block.append(sample)
        if (span_s := now_s - self._began_s) < _BLOCK_S:
            return None
        block, before_c = self._block[:: 1 + len(self._block) // 128], self.temperature_c(self._began_s)
        if self.has_thermistor:
            self._reading_c = sorted(read.motor_temperature_c for read in block)[len(block) // 2]
        else:
            self._update(block, span_s, now_s)
        self._block, self._began_s, now_c = [], now_s, self.temperature_c(now_s)
        self._rising_k_s += ((now_c - before_c) / span_s - self._rising_k_s) * min(1.0, span_s / _TREND_S)
        self.peak_c = max(now_c, self.peak_c)
        surely_c = ROOM_C + self._state[1] - 2 * math.sqrt(self._covariance[1, 1])
        if not (self.is_known and surely_c > max(self.limit_c, ROOM_C)):  # A thermistor has a guard of its own.
            return None
        limit = f"limits.max_motor_temperature_c is {self.limit_c:g}"
        return Abort("temperature", f"by its resistance, the winding is at {now_c:.0f} °C; {limit}")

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
        heated_k = _FASTEST_K_S * span_s * square_a2 / count * self._per_cap_a2
        covariance[1, 1] += heated_k**2 + min(10 * abs(cooled_k), abs(state[1])) ** 2
        state[1] -= cooled_k
        per_k = copper_w * COPPER_PER_K * max(state[0], _LEAST_RESISTANCE_SHARE)
        slopes = np.array([copper_w, per_k, math.tau * work_w / count, PHASES * size_a / count])
        noise_w = _COPPER_NOISE * copper_w + _MECHANICAL_NOISE * math.tau * moving_w / count
        spread = covariance @ slopes
        gain = spread / (slopes @ spread + (noise_w + PHASES * self._ohm * _NOISE_A2) ** 2)
        state += gain * (power_w / count - slopes @ state)
        covariance -= np.outer(gain, spread)
