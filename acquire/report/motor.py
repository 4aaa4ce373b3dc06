"""One motor as the report sees it: its entry in `scorecard.json`, and its file in `identified/`."""

import collections
import functools
import math
import typing
from dataclasses import dataclass
from datetime import datetime, timedelta

from acquire.data.dataset import label_of
from acquire.judge.ladder import FULL
from acquire.judge.scoring import ModelResult
from acquire.scorecard.result import ListedRun, MotorResult, State
from acquire.twin.schema import Json, SavedTwin

RANKED = "ladder", "export", "cad", "baseline"  # The groups of models that compete.
_BETWEEN_RUNS = timedelta(seconds=1)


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

    @functools.cached_property
    def floors(self) -> dict[str, float]:
        """Each model's worst test, in the ladder's order."""
        multiples = {name: self.result.worst_test(name) for name in self.models(*RANKED)}
        return {name: multiple for name, multiple in multiples.items() if multiple is not None}

    @functools.cached_property
    def run_floors(self) -> dict[str, float]:
        return {run["name"]: multiple for run, multiple in self.result.multiples(FULL)}

    @property
    def replayed_runs(self) -> list[ListedRun]:
        """The worst of those that were scored comes first, and those from before a drift last."""

        def place(run: ListedRun) -> tuple[float, ...]:
            error_mrad = math.inf if run["error_mrad"] is None else run["error_mrad"]
            return run["drifted"], run["role"] != "held_out", -self.run_floors.get(run["name"], 0.0), -error_mrad

        return sorted((run for run in self.result.runs if run["replayed"]), key=place)

    @functools.cached_property
    def began(self) -> dict[str, str]:
        """By run. Virtual time runs ahead of the clock, so each simulated run is put after the one before it."""
        found, ahead, last = {}, timedelta(0), None
        for run in (run for run in self.result.runs if run["started"]):
            found[run["name"]] = str(run["started"])
            if self.result.simulated and not self.result.imported:
                moment = datetime.fromisoformat(found[run["name"]])
                ahead = max(ahead, last + _BETWEEN_RUNS - moment) if last else ahead
                found[run["name"]] = (last := moment + ahead).isoformat()
        return found

    def cost_of_switching_off(self, model: str) -> float | None:
        """The median held-out error without a term, over that with it."""
        error_mrad = self.result.models[model].error_mrad if model in self.result.models else None
        return error_mrad / full if error_mrad and (full := self.twin_error_mrad) and full < math.inf else None

    def chart_data(self) -> Json:
        models = self.result.models
        rungs = [
            {"model": name, "group": models[name].group, "multiple": multiple}
            for name, multiple in self.floors.items()
            if 0 < multiple < math.inf
        ]
        sitting_of = {run: number for number, each in enumerate(self.result.sittings, 1) for run in each.runs}
        runs = [
            {key: run.get(key) for key in ("name", "test", "friction_nm", "drifted")}
            | {"began": self.began.get(run["name"]), "sitting": sitting_of.get(run["name"], 1)}
            | {"errors_mrad": self._errors_mrad(run["name"])}
            for run in self.result.runs
        ]
        rounds = [entry.model_dump() for entry in self.result.history]
        return {"stem": self.stem, "label": self.label, "ladder": rungs, "runs": runs, "rounds": rounds}

    def _errors_mrad(self, run: str) -> dict[str, float]:
        scores = ((name, model.runs[run]) for name, model in self.result.models.items() if run in model.runs)
        return {name: 1e3 * score["angle_rad"]["rms"] for name, score in scores if not score["diverged"]}
