"""How the supply sags, and how much of it the firmware gives to a phase."""

import math
from collections.abc import Sequence

import numpy as np

from acquire.data.log import Log
from acquire.identify.electrical.bins import WINDOW_BINS, Bins, lasting_sd
from acquire.model.controllers.drive import Drive
from acquire.model.heat import PHASES
from acquire.uncertainty.estimate import Estimate

_LEAST_SAG = 0.002  # Of the supply, at the most current. A board's ground shifts by that much.
_FEWEST_ROWS, _LEAST_CURRENT_SHARE = 20, 0.15
_SAG_ERROR, _MODULATION_ERROR = 0.02, 0.008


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


def modulation(logs: Sequence[Log], drive: Drive) -> Estimate | None:
    """From the rows in which the board said that its voltage was at the limit."""
    shares: list[float] = []
    for log in logs:
        if read := log.electrical:
            rows = read.at_voltage_limit & (
                np.abs(read.current_a) > _LEAST_CURRENT_SHARE * np.nanmax(np.abs(read.current_a))
            )
            rotor_rev_s = log.speed_rad_s[rows] / log.controller.output_per_rotor / math.tau
            along_v = read.power_w[rows] / (PHASES * read.current_a[rows])
            across_v = drive.reactance_ohm_per_rev_s * rotor_rev_s * read.current_a[rows]
            shares += filter(math.isfinite, np.hypot(along_v, across_v) / read.supply_v[rows])
    if len(shares) < _FEWEST_ROWS:
        return None
    low, middle, high = np.quantile(shares, [0.25, 0.5, 0.75]).tolist()
    return Estimate(middle, (high - low) / 2, _FEWEST_ROWS).widened(_MODULATION_ERROR * middle)
