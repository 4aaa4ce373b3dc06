"""A motor's twin, from those of its sittings that agree with the newest."""

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from acquire.analysis.drift import Sitting, compared
from acquire.analysis.fit.identify import Fit, identify, unfitted
from acquire.analysis.fit.setting import Setting
from acquire.analysis.subject import Subject
from acquire.logs.log import Log
from acquire.model.term import Term
from acquire.review.sittings import sittings


class Pooled(NamedTuple):
    fit: Fit
    sittings: list[Sitting]
    logs: dict[str, Log]  # Of the sittings that agree.
    apart: dict[str, Log]  # Of the others.


def pooled_fit(
    subject: Subject, tell: Callable[[str], None], known: Collection[Term] = (), earlier: Sequence[Fit] = ()
) -> Pooled:
    """An `earlier` fit to the very same runs is used again."""
    logs, fits, setting = subject.logs(), [] if known else list(earlier), Setting.of_station(subject.station)

    def fitted(among: dict[str, Log]) -> Fit:
        if not (training := [log for log in among.values() if log.role == "train"]):
            return unfitted(setting, next(reversed(among.values()), None), known)
        names = [log.name for log in training]
        if not (same := [each for each in fits if each.trained_on == names]):
            fits.append(identify(training, setting, known, tell))
        return (same or fits)[-1]

    fit = fitted(logs)
    found = compared(
        sittings((each for each in subject.entries if each.label in logs), strict=True),
        logs,
        fit.actuator if fit.solution else None,
    )
    agreeing = {entry.label: logs[entry.label] for each in found if not each.disagrees for entry in each.entries}
    # Where only tests were run since the change, the twin from before it is all there is.
    is_trained = any(log.role == "train" for log in agreeing.values())
    apart = {name: log for name, log in logs.items() if name not in agreeing}
    return Pooled(fitted(agreeing) if is_trained else fit, found, agreeing, apart)
