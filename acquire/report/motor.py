"""One motor as the report sees it: its entry in `scorecard.json`, and its file in `identified/`."""

import collections
import math
import statistics
import typing
from dataclasses import dataclass

from acquire.data.dataset import label_of
from acquire.judge.ladder import FULL
from acquire.judge.scoring import ModelResult
from acquire.scorecard.result import ListedRun, MotorResult, State
from acquire.twin.schema import Json, SavedTwin


@dataclass(frozen=True)
class MotorView:
    result: MotorResult
    twin: SavedTwin

    @property
    def stem(self) -> str:
        return self.result.stem

    @property
    def label(self) -> str:
        is_marked = self.result.simulated and self.stem.endswith("_simulated")
        return label_of(self.result.key) + (" (simulated)" if is_marked else "")

    @property
    def urgency(self) -> tuple[float, ...]:
        """The least comes first."""
        state = typing.get_args(State).index(self.result.next_step.state)
        return state, -self.counts["failed"], -(self.worst_multiple or 0.0)

    @property
    def counts(self) -> collections.Counter[str]:
        return collections.Counter(check.status for check in self.result.checks.values())

    @property
    def twin_error_mrad(self) -> float | None:
        return self.result.models[FULL].error_mrad

    @property
    def worst_multiple(self) -> float | None:
        """JSON has no infinity, so a twin that blew up has a worst class and no figure."""
        multiple = self.result.worst_multiple
        return math.inf if multiple is None and self.result.worst_class else multiple

    @property
    def measured_terms(self) -> int:
        return sum(term.status == "measured" for term in self.twin.terms.values())

    @property
    def dates(self) -> str:
        days = sorted({run["started"][:10] for run in self.result.runs if run["started"]})
        return " to ".join(dict.fromkeys(days[:1] + days[-1:]))

    @property
    def notes(self) -> list[str]:
        """Without those whose remedy a check has given."""
        remedies = (check.remedy for check in self.result.checks.values() if check.remedy)
        endings = tuple(remedy.removeprefix("To test it") for remedy in remedies)
        return [note for note in self.result.notes if not note.endswith(endings)]

    def models(self, *groups: str) -> dict[str, ModelResult]:
        """Those that were scored."""
        return {name: model for name, model in self.result.models.items() if model.group in groups and model.runs}

    def multiples(self, model: str) -> list[tuple[ListedRun, float]]:
        """Each held-out run, with this model's error on it in multiples of its floor."""
        scores = self.result.models[model].runs if model in self.result.models else {}
        return [
            (run, 1e3 * scores[run["name"]]["angle_rad"]["rms"] / run["floor_mrad"])
            for run in self.result.runs
            if run["floor_mrad"] and run["name"] in scores
        ]

    def worst_test(self, model: str) -> float | None:
        """As the gate judges the full twin."""
        tests = collections.defaultdict(list)
        for run, multiple in self.multiples(model):
            tests[run["test"], run["floor_mrad"]].append(multiple)
        return max(map(statistics.fmean, tests.values()), default=None)

    def cost_of_switching_off(self, model: str) -> float | None:
        """The median held-out error without a term, over that with it."""
        error_mrad = self.result.models[model].error_mrad if model in self.result.models else None
        return error_mrad / full if error_mrad and (full := self.twin_error_mrad) and full < math.inf else None

    def chart_data(self) -> Json:
        rungs = [
            {"model": name, "group": model.group, "multiple": multiple}
            for name, model in self.models("ladder", "export", "cad", "baseline").items()
            if (multiple := self.worst_test(name)) and multiple < math.inf
        ]
        runs = [run for run in self.result.runs if run["error_mrad"]]
        rounds = [entry.model_dump() for entry in self.result.history]
        return {"stem": self.stem, "label": self.label, "ladder": rungs, "runs": runs, "rounds": rounds}
