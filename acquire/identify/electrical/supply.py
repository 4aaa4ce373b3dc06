"""How the supply sags, and whether the motor ever needed all of it."""

import math
from collections.abc import Sequence

import numpy as np

from acquire.data.log import Log
from acquire.identify.electrical.bins import WINDOW_BINS, Bins, lasting_sd
from acquire.model.heat import PHASES
from acquire.uncertainty.estimate import Estimate

_LEAST_SAG = 0.002  # Of the supply, at the most current. A board's ground shifts by that much.
_FEWEST_ROWS, _LEAST_CURRENT_SHARE = 50, 0.3
_SAG_ERROR, _LEAST_MODULATION = 0.02, 0.465


def supply_resistance_ohm(bins: Bins) -> Estimate | None:
    """Within each log, since a battery runs down. Only while it gives current, since many a supply takes none back."""
    giving = bins.power_w > 0
    logs, supply_v = bins.log[giving].astype(int), bins.supply_v[giving]
    current_a, sag_v = (
        line - (np.bincount(logs, line) / np.bincount(logs).clip(1))[logs]
        for line in (bins.power_w[giving] / supply_v, -supply_v)
    )
    if not current_a.any():
        return None
    ohm = float(current_a @ sag_v / (squares := current_a @ current_a))
    if ohm * current_a.max() < _LEAST_SAG * supply_v.mean():
        return None
    sd = lasting_sd((sag_v - ohm * current_a) * current_a) * math.sqrt(len(logs)) / squares
    return Estimate(ohm, sd, max(2.0, len(logs) / WINDOW_BINS)).widened(_SAG_ERROR * ohm)


def meets_the_voltage_limit(logs: Sequence[Log]) -> bool:
    """By the board's own word. Older firmware has none, so then it is by the voltage that its power implies."""
    rows = 0
    for read in filter(None, (log.electrical for log in logs)):
        size_a = np.abs(read.current_a)
        is_high = np.abs(read.power_w) >= _LEAST_MODULATION * PHASES * size_a * read.supply_v
        rows += np.sum(read.at_voltage_limit | (is_high & (size_a > _LEAST_CURRENT_SHARE * np.nanmax(size_a))))
    return bool(rows >= _FEWEST_ROWS)
