"""The electrical channels of some logs, as means over short stretches."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from acquire.data.log import Log
from acquire.plan.tape import Floats

_BIN_S = 0.05
WINDOW_BINS = 100  # Errors are taken to last this long.


class Bins(NamedTuple):
    log: Floats  # Its place among the logs.
    t_s: Floats  # Since its motor was cold.
    square_a2: Floats
    size_a: Floats
    work_a_rad_s: Floats  # The current times the rotor's speed.
    moving_a_rad_s: Floats  # The size of that.
    power_w: Floats
    supply_v: Floats
    winding_c: Floats


def binned(logs: Sequence[Log]) -> Bins:
    tables = [np.zeros((len(Bins._fields), 0))]
    for number, log in enumerate(logs):
        if not (read := log.electrical):
            continue
        work = read.current_a * log.speed_rad_s / log.controller.output_per_rotor
        t_s, size_a = read.heating.began_s + log.t_s, np.abs(read.current_a)
        rows = np.array(
            [0 * t_s + number, t_s, size_a**2, size_a, work, np.abs(work), read.power_w, read.supply_v, read.winding_c]
        )
        rows, count = rows[:, log.powered & np.isfinite(rows[:-1]).all(axis=0)], max(1, round(_BIN_S * log.rate_hz))
        tables.append(rows[:, : rows.shape[1] // count * count].reshape(len(rows), -1, count).mean(axis=2))
    return Bins(*np.hstack(tables))


def lasting_sd(misses: Floats) -> float:
    """That of white noise which would average out as slowly as these misses do."""
    sums = np.add.reduceat(misses, np.arange(0, len(misses), WINDOW_BINS))
    return float(np.sqrt(max(sums @ sums, misses @ misses) / len(misses)))
