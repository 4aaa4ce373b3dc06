"""The model that needs no fit to speak of: the shaft is where it was told to be, a moment ago."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from acquire.backends.replay import Replayed, replay
from acquire.data.log import Log
from acquire.judge.ladder import Model
from acquire.model.actuator import Actuator
from acquire.twin.measurement import Objection

DELAYED_COMMAND = "delayed_command"
_LEAST_LEAD = 0.9
_DELAYS_S = np.r_[0.0, np.geomspace(2e-4, 0.5, 60)]


@dataclass(frozen=True)
class _DelayedCommand:
    delay_s: float

    def replay(self, log: Log) -> Replayed:
        unknown = np.full(len(log.t_s), np.nan)
        return Replayed(np.interp(log.t_s - self.delay_s, log.t_s, log.commands.position_rad), *[unknown] * 3)


def no_better_than(rival: Model, twin: Actuator, logs: Sequence[Log]) -> Objection | None:
    """By the mean absolute error."""
    assert rival.twin
    positions_rad = ([replay(twin, log).position_rad, rival.twin.replay(log).position_rad] for log in logs)
    misses_rad = [
        (np.array(both) - log.position_rad)[:, log.scored] for both, log in zip(positions_rad, logs, strict=True)
    ]
    twin_mrad, rival_mrad = 1e3 * np.abs(np.hstack(misses_rad)).mean(axis=1)
    if twin_mrad < _LEAST_LEAD * rival_mrad:
        return None
    errs = f"errs by {twin_mrad:.3g} mrad" if np.isfinite(twin_mrad) else "blows up"
    return Objection(
        f"The twin does not beat the delayed command: it {errs}, and {rival.about}, by {rival_mrad:.3g}",
        "Check the gains, the feedforward and the load of each log. Train on motion like that which is held out.",
    )


def delayed_command(logs: Sequence[Log]) -> Model:
    """At the delay that suits these logs best."""

    def error_rad(model: _DelayedCommand) -> float:
        return sum(np.abs(model.replay(log).position_rad - log.position_rad)[log.scored].sum() for log in logs)

    best = min(map(_DelayedCommand, _DELAYS_S.tolist()), key=error_rad)
    return Model(DELAYED_COMMAND, f"the command, {best.delay_s * 1e3:.3g} ms late", "baseline", best)
