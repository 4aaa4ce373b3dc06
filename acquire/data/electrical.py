"""What our own runs show of a motor's current, power, supply and winding."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from acquire.evidence.record import wall_span
from acquire.evidence.run import Run
from acquire.model.heat import COLD_AFTER_S
from acquire.plan.tape import Floats
from acquire.protocol import modes

_BLOCK_S = 0.25
_SLACK_S = 1.0
_PAUSE_ENDS_S = np.cumsum(np.minimum(_BLOCK_S * 1.05 ** np.arange(1000.0), 5.0))  # Cooling soon slows down.
_COLUMNS = "power_w", "voltage_v", "motor_temperature_c"


class Heating(NamedTuple):
    """All the current since the motor was last cold, a block at a time, up to the end of one run."""

    since: str  # The first run.
    ends_s: Floats
    square_a2: Floats
    began_s: float  # When the last run did.


@dataclass(frozen=True, eq=False)
class Electrical:
    """The arrays have a value for each row of a log."""

    current_a: Floats  # It has the sign of the torque at the joint.
    power_w: Floats
    supply_v: Floats
    winding_c: Floats  # NaN with no thermistor.
    at_voltage_limit: NDArray[np.bool_]
    heating: Heating
    limit_c: float  # The winding's.


class Heatings:
    """It is told of each of one motor's runs, oldest first. Those that are of no use have warmed it too."""

    def __init__(self) -> None:
        self._heating = Heating("", np.zeros(1), np.zeros(1), 0.0)
        self._ended_wall = self._booted_wall = -math.inf

    def after(self, run: Run, name: str) -> Electrical | None:
        """None, if the board did not report its power."""
        current_a = np.copysign(run.raw["q_current_a"].astype(np.float64), run.torque_nm)
        if (known := np.isfinite(current_a)).sum() < 2:
            return None
        record, raw, (began_wall, ended_wall) = run.record, run.raw, wall_span(run.record)
        booted_wall, pause_s = ended_wall - raw["board_ms"].max() / 1000, began_wall - self._ended_wall
        is_rebooted = pause_s < -_SLACK_S or booted_wall - self._booted_wall > _SLACK_S + 0.02 * (
            ended_wall - self._ended_wall
        )
        since, ends_s, square_a2, _ = self._heating
        # Each dry run boots a motor of its own.
        if (pause_s := max(0.0, pause_s)) > COLD_AFTER_S or (is_rebooted and record["adapter"]["simulation"]):
            since, ends_s, square_a2, pause_s = name, np.zeros(1), np.zeros(1), 0.0
        self._ended_wall, self._booted_wall = ended_wall, booted_wall
        began_s = ends_s[-1] + pause_s
        paused_s = ends_s[-1] + np.r_[_PAUSE_ENDS_S[pause_s > _PAUSE_ENDS_S], pause_s + 1e-6]
        t_s, blocks = run.t_s[known], math.ceil(run.t_s[-1] / _BLOCK_S)
        edges_s = np.linspace(0.0, run.t_s[-1], blocks + 1)
        heat = np.interp(edges_s, t_s, np.cumsum(current_a[known] ** 2 * np.diff(t_s, prepend=t_s[0])))
        ends_s = np.r_[ends_s, paused_s, began_s + edges_s[1:]]
        self._heating = Heating(since, ends_s, np.r_[square_a2, 0 * paused_s, np.diff(heat) / edges_s[1]], began_s)
        is_worked_out = record["board"]["settings"].get("servo.voltage_mode_control")
        if is_worked_out or not np.nan_to_num(raw.get("power_w", 0.0)).any():
            return None
        power_w, supply_v, winding_c = (raw[name].astype(np.float64) for name in _COLUMNS)
        limit_c = (record.get("winding") or {}).get("limit_c", math.inf)  # A run that was recovered has none.
        return Electrical(
            current_a, power_w, supply_v, winding_c, raw["fault"] == modes.VOLTAGE_LIMITER, self._heating, limit_c
        )
