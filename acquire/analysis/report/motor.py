"""One motor as the report sees it: its entry in `scorecard.json`, and its file in `identified/`."""

import collections
import functools
import math
import statistics
from dataclasses import dataclass
from typing import Any

from acquire.analysis.twin.ladder import FULL

Json = dict[str, Any]
_STATES = ("needs_work", "incomplete", "ready")


@dataclass(frozen=True)
class Motor:
    head: Json
    identified: Json

    @property
    def stem(self) -> str:
        return str(self.head["stem"])

    @property
    def label(self) -> str:
        if self.head["can_id"] is None:
            return str(self.head["name"])
        return f"CAN {self.head['can_id']}" + (" (simulated)" if self.stem.endswith("_simulated") else "")

    @property
    def urgency(self) -> tuple[float, ...]:
        """The least comes first."""
        return _STATES.index(self.head["next_step"]["state"]), -self.counts["failed"], -(self.worst_multiple or 0.0)

    @property
    def counts(self) -> collections.Counter[str]:
        return collections.Counter(check["status"] for check in self.head["checks"].values())

    @property
    def twin_error_mrad(self) -> float | None:
        return self.error_mrad(self.head["models"][FULL]["held_out"])

    @property
    def worst_multiple(self) -> float | None:
        """JSON has no infinity, so a twin that blew up has a worst class and no figure."""
        multiple: float | None = self.head["worst_multiple"]
        return math.inf if multiple is None and self.head["worst_class"] else multiple

    @property
    def measured_terms(self) -> int:
        return sum(term["status"] == "measured" for term in self.identified["terms"].values())

    @property
    def dates(self) -> str:
        days = sorted({run["started"][:10] for run in self.head["runs"] if run["started"]})
        return " to ".join(dict.fromkeys(days[:1] + days[-1:]))

    @property
    def notes(self) -> list[str]:
        """Without those that a check has said."""
        commands = [
            it["remedy"].partition(": ")[2] or it["remedy"] for it in self.head["checks"].values() if it["remedy"]
        ]
        return [note for note in self.head["notes"] if not note.endswith(tuple(commands))]

    def models(self, *groups: str) -> dict[str, Json]:
        """Those that were scored."""
        return {name: it for name, it in self.head["models"].items() if it["group"] in groups and it["runs"]}

    @staticmethod
    def error_mrad(score: Json | None) -> float | None:
        return None if not score else math.inf if score["diverged"] else 1e3 * score["angle_rad"]["rms"]

    @functools.cached_property
    def _judged_runs(self) -> list[Json]:
        """Imported logs have no floor of their own, and take the motor's."""
        runs = (run | {"floor_mrad": run["floor_mrad"] or self.head["floor_mrad"]} for run in self.head["runs"])
        return [run for run in runs if run["role"] == "held_out" and run["floor_mrad"]]

    def multiples(self, model: str) -> list[tuple[Json, float]]:
        """Each held-out run, with this model's error on it in multiples of its floor."""
        scores = self.head["models"].get(model, {}).get("runs", {})
        errors_mrad = ((run, self.error_mrad(scores.get(run["name"]))) for run in self._judged_runs)
        return [(run, error / run["floor_mrad"]) for run, error in errors_mrad if error is not None]

    def worst_test(self, model: str) -> float | None:
        """As the gate judges the full twin."""
        tests = collections.defaultdict(list)
        for run, multiple in self.multiples(model):
            tests[run["test"], run["floor_mrad"]].append(multiple)
        return max(map(statistics.fmean, tests.values()), default=None)

    def cost_of_switching_off(self, model: str) -> float | None:
        """The median held-out error without a term, over that with it."""
        error_mrad = self.error_mrad(self.head["models"].get(model, {}).get("held_out"))
        return error_mrad / full if error_mrad and (full := self.twin_error_mrad) and full < math.inf else None

    def chart_data(self) -> Json:
        rungs = [
            {"model": name, "group": model["group"], "multiple": multiple}
            for name, model in self.models("ladder", "export", "cad", "baseline").items()
            if (multiple := self.worst_test(name)) and multiple < math.inf
        ]
        runs = [run for run in self.head["runs"] if run["error_mrad"]]
        return {"stem": self.stem, "label": self.label, "ladder": rungs, "runs": runs, "rounds": self.head["history"]}
