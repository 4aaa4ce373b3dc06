"""The scorecard of a motor that is known only from imported logs."""

import dataclasses
import functools
import statistics
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from acquire.analysis.direct.terms import direct_terms
from acquire.analysis.fit.identify import Fit, identify, unfitted
from acquire.analysis.fit.setting import Setting, general_terms
from acquire.analysis.robot.export import Export, export_model
from acquire.analysis.run_list import run_list
from acquire.analysis.scoring import Scoring
from acquire.analysis.split import hashes_of
from acquire.analysis.terms import Measurement, is_torque
from acquire.analysis.twin.arm import Arm, actuator_inertia
from acquire.analysis.twin.delayed_command import DELAYED_COMMAND, delayed_command
from acquire.analysis.twin.ladder import FULL, ladder
from acquire.analysis.verdict import TWIN_GRADE
from acquire.logs.imported import log_of_imported
from acquire.logs.log import Log
from acquire.logs.tidying import FEWEST_ROWS
from acquire.plan.station import Load
from acquire.review.imported_floor import imported_floor
from acquire.review.ledger import Entry

_TRIFLING_ROWS = 3
_NOT_ITS_OWN = "Other joints moved with it, so this is not the motor's own. To settle it: log it with the others held."
_IN_VOLTS = "With no known load, this is in volts and not in N·m. To settle it: import logs that carry a mass."


@dataclass
class ImportedCard:
    name: str
    entries: list[Entry]
    fit: Fit
    terms: dict[str, Measurement]
    scoring: Scoring
    export: Export | None

    why_untrained = "No training log has commands, so no twin was fitted.", "Import one that has, with --role train."

    @property
    def identity(self) -> dict[str, Any]:
        marks = {"imported": True, "simulated": False, "assumed_frame": False}
        return {"can_id": None, "name": self.name, "setup": "", **marks}

    def _mean_mae_mrad(self, model: str) -> float | None:
        """Over all the held-out rows."""
        logs = [log for log in self.scoring.held_out if log.name in self.scoring.scores[model]]
        errors_rad = [self.scoring.scores[model][log.name].angle_rad.mae for log in logs]
        return 1e3 * float(np.average(errors_rad, weights=[log.scored.sum() for log in logs])) if logs else None

    @property
    def _worst_multiple(self) -> float | None:
        """Of the held-out logs that have repeats, each against their own floor."""
        scores, multiples = self.scoring.scores[FULL], []
        for repeat in self.scoring.floor.tapes:
            tests = [log.name for log in self.scoring.held_out if log.name in repeat.runs and log.name in scores]
            if tests and repeat.floor_mrad:
                multiples.append(1e3 * statistics.fmean(scores[it].angle_rad.rms for it in tests) / repeat.floor_mrad)
        return max(multiples, default=None)

    @functools.cached_property
    def headline(self) -> dict[str, Any]:
        median, floor, worst = self.scoring.medians[FULL], self.scoring.floor, self._worst_multiple
        return self.identity | {
            "twin_error_mrad": median.angle_rad.rms * 1e3 if median else None,
            "twin_mae_mrad": self._mean_mae_mrad(FULL),
            "delayed_command_mae_mrad": self._mean_mae_mrad(DELAYED_COMMAND),
            "floor_mrad": floor.floor_mrad,
            "floor_stand_in": floor.stand_in,
            "floor_multiple": self.scoring.multiple(median),
            "worst_multiple": worst,
            "gate": None if worst is None else "pass" if worst <= TWIN_GRADE else "fail",
            **dict.fromkeys(("worst_class", "shown_to_hold", "drift", "frame_by_camera", "against", "part", "board")),
            **{"classes": {}, "classes_not_tested": [], "history": [], "datasheet": [], "sittings": []},
            "notes": list(self._notes()),
        }

    def _notes(self) -> Iterator[str]:
        usable = [entry for entry in self.entries if not entry.left_out_because]
        if not self.fit.actuator:
            yield "No training log has commands, so there is no twin. Import one that has, with --role train."
        elif not self.scoring.held_out:
            yield "No log is held out, so the twin is not judged. Import with --role held_out or --hold-out-last."
        elif self._worst_multiple is None:
            yield "No held-out log has a repeat, so there is no floor, and no gate."
        if others := _moved_with(usable):
            yield f"It moved together with {len(others)} other joints. The twin predicts that motion, and no other."
        for entry in usable:
            yield from self._notes_on(entry)
        if len({bool(entry.record["load"]) for entry in usable if entry.label in self.scoring.logs}) > 1:
            yield "Only some logs declare a load, and the others are taken to carry none. Give each its --mass-kg."
        if any((entry.record["controller"] or {}).get("basis") == "regressed" for entry in usable):
            yield "The gains are regressed from the control torque, and are not the board's own settings."
        yield from self.fit.notes
        if not self.terms["torque_scale"].measured:
            yield "Torques are as the controller counts them, and that error is outside the intervals."

    def _notes_on(self, entry: Entry) -> Iterator[str]:
        record = entry.record
        if record["controller"] and entry.label not in self.scoring.logs:
            yield f"{entry.label} is not replayed: it has another control law, or the shaft hardly moves in it."
        if not record["controller"] and record["role"] == "held_out":
            yield f"{entry.label} is held out and cannot be replayed, so it is used for nothing. Import it to train."
        for cause, count in record["left_out"].items():
            if count["rows"] > _TRIFLING_ROWS:
                share = f"{count['rows']} of {record['rows']} rows, in {count['stretches']} stretches"
                yield f"Left out of {entry.label}, since {cause}: {share}."

    def identified(self) -> dict[str, Any]:
        twin, training = self.fit.actuator, [it for it in self.entries if it.record["role"] == "train"]
        return self.identity | {
            "terms": {name: term.as_json() for name, term in self.terms.items()},
            "twin": twin.as_json() | {"covariance": self.fit.covariance()} if twin else None,
            "conditions": None,
            "runs": [hashes_of(entry) for entry in training if not entry.left_out_because],
            "recordings": [],
            "notes": self.headline["notes"],
        }

    def as_json(self) -> dict[str, Any]:
        keys = "role", "source", "rows", "left_out", "controller", "assumptions"
        return self.headline | {
            "floor": dataclasses.asdict(self.scoring.floor),
            "logs": {entry.label: {key: entry.record[key] for key in keys} for entry in self.entries},
            "models": self.scoring.as_json(),
            "runs": run_list(self.entries, self.scoring, ()),
        }


def imported_stem(name: str) -> str:
    return f"imported_{name}"


def make_imported_card(name: str, entries: list[Entry], on_progress: Callable[[str], None]) -> ImportedCard:
    def tell(words: str) -> None:
        on_progress(f"{name}: {words}")

    usable = [entry for entry in entries if not entry.left_out_because]
    teaching, logs = [entry for entry in usable if entry.record["role"] == "train"], _replayable(usable)
    if training := [log for log in logs.values() if log.role == "train"]:
        knows_rotor = all(entry.record["output_per_rotor"] for entry in teaching if entry.label in logs)
        fit = identify(training, Setting.of_imported(training, knows_rotor=knows_rotor), (), tell)
    else:
        fit = unfitted(Setting(general_terms(), frozenset(), Load()), None)
    arm = Arm(known=bool(training) and all(log.carried_nm for log in training))  # The fit has kept each load apart.
    export = Export.of(fit, arm, None, logs)
    models = ladder(fit.actuator, fit.terms, export_model(export), delayed_command(training or list(logs.values())))
    scoring = Scoring(imported_stem(name), {model.name: model for model in models}, logs, imported_floor(usable))
    scoring.replay_all(fit.torque_scale.value, tell)
    direct = direct_terms([entry.load_imported() for entry in teaching if not entry.record["controller"]])
    terms = _terms(fit, direct, _moved_with(teaching))
    terms["actuator_inertia"] = actuator_inertia(terms, arm, None)
    return ImportedCard(name, entries, fit, terms, scoring, export)


def _replayable(entries: list[Entry]) -> dict[str, Log]:
    """Those of one control law: that of the first training log."""
    ordered = sorted((it for it in entries if it.record["controller"]), key=lambda it: it.record["role"] != "train")
    logs = [log_of_imported(entry.load_imported(), entry.label) for entry in ordered]
    logs = [log for log in logs if log.scored.sum() >= FEWEST_ROWS and np.ptp(log.position_rad[log.scored])]
    return {log.name: log for log in logs if log.controller.law == logs[0].controller.law}


def _moved_with(entries: list[Entry]) -> list[str]:
    return sorted({other for entry in entries for other in entry.record["moved_with"]})


def _terms(fit: Fit, direct: Mapping[str, Measurement], moved_with: list[str]) -> dict[str, Measurement]:
    terms = {name: term for name, term in fit.terms.items() if name != "weight"}  # In true torque, that is 1.
    for name, term in direct.items():
        if name not in terms or terms[name].status == "not_run" or (term.measured and not terms[name].measured):
            terms[name] = term.in_torque_times(fit.torque_scale.value)
    in_volts = fit.actuator and fit.actuator.controller.torque_unit != "N·m" and not terms["torque_scale"].measured
    for name, term in terms.items():
        if term.status != "not_run" and not term.details.get("absent"):
            if moved_with:
                terms[name] = dataclasses.replace(term, status="refused", reason=_NOT_ITS_OWN)
            elif in_volts and is_torque(term.unit):
                terms[name] = dataclasses.replace(term, status="refused", reason=_IN_VOLTS)
    return terms
