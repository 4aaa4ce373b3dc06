"""The model that needs no fit to speak of: the shaft is where it was told to be, a moment ago."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from acquire.backends.replay import Replayed
from acquire.data.log import Log
from acquire.judge.ladder import Model

DELAYED_COMMAND = "delayed_command"
_DELAYS_S = np.r_[0.0, np.geomspace(2e-4, 0.5, 60)]


@dataclass(frozen=True)
class _DelayedCommand:
    delay_s: float

    def replay(self, log: Log) -> Replayed:
        unknown = np.full(len(log.t_s), np.nan)
        return Replayed(np.interp(log.t_s - self.delay_s, log.t_s, log.commands.position_rad), *[unknown] * 3)


def delayed_command(logs: Sequence[Log]) -> Model:
    """At the delay that suits these logs best."""

    def error_rad(model: _DelayedCommand) -> float:
        return sum(np.abs(model.replay(log).position_rad - log.position_rad)[log.scored].sum() for log in logs)

    best = min(map(_DelayedCommand, _DELAYS_S.tolist()), key=error_rad)
    return Model(DELAYED_COMMAND, f"the command, {best.delay_s * 1e3:.3g} ms late", "baseline", best)
