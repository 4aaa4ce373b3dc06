"""A motor's twin, from those of its sittings that agree with the newest."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from acquire.backends.warming import warmed
from acquire.data.dataset import Dataset
from acquire.data.log import Log
from acquire.data.sittings import sittings
from acquire.identify.fit import Fit, unfitted
from acquire.identify.setting import Setting
from acquire.judge.drift import Sitting, compared
from acquire.model.term import Term


class Pooled(NamedTuple):
    fit: Fit
    sittings: list[Sitting]
    logs: dict[str, Log]  # Of the sittings that agree.
    apart: dict[str, Log]  # Of the others.


def pooled_fit(
    dataset: Dataset, logs: Mapping[str, Log], known: Sequence[Term], fitted: Callable[[list[Log], Setting], Fit]
) -> Pooled:
    def training(among: Mapping[str, Log]) -> list[Log]:
        return [log for log in among.values() if log.role == "train"]

    setting = Setting.of(dataset, every := training(logs))
    # An imported log's gains may be in volts, and so say nothing of the inertia.
    newest = next(reversed(list(logs.values())), None) if dataset.station else None
    fit = fitted(every, setting) if every else unfitted(setting, newest, known)
    entries, logs = [entry for entry in dataset.entries if entry.label in logs], _as_warm_as(fit, logs)
    # Other people's logs need not end where they began, nor state their gains rightly. So no twin judges their drift.
    found = compared(sittings(entries, strict=True), logs, fit.actuator if fit.trained_on and dataset.station else None)
    apart = {run: logs[run] for sitting in found if not sitting.pooled for run in sitting.runs}
    agreeing = {name: log for name, log in logs.items() if name not in apart}
    # Where only tests were run since the change, the twin from before it is all there is.
    if 0 < len(left := training(agreeing)) < len(every):
        fit = fitted(left, Setting.of(dataset, left))
        agreeing, apart = _as_warm_as(fit, agreeing), _as_warm_as(fit, apart)
    return Pooled(fit, found, agreeing, apart)


def _as_warm_as(fit: Fit, logs: Mapping[str, Log]) -> dict[str, Log]:
    return dict(zip(logs, warmed(list(logs.values()), fit.actuator.terms if fit.actuator else ()), strict=True))
