"""One motor's scorecard: its terms, its models, and how each did on each run."""

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from acquire.analysis.board_facts import board_facts
from acquire.analysis.camera.terms import Mount, motor_terms, mounts
from acquire.analysis.camera.witness import witness
from acquire.analysis.datasheet import compared_with_datasheet
from acquire.analysis.design.remedies import with_remedies
from acquire.analysis.drift import Sitting
from acquire.analysis.fit.hard_stop import stop_terms
from acquire.analysis.fit.identify import Fit
from acquire.analysis.notes import how_to_run, notes_on
from acquire.analysis.pooling import pooled_fit
from acquire.analysis.robot.export import Export, export_model
from acquire.analysis.robot.reduced import Law
from acquire.analysis.run_list import run_list
from acquire.analysis.scoring import Scoring
from acquire.analysis.split import hashes_of, in_role, role_of
from acquire.analysis.subject import Subject
from acquire.analysis.terms import Measurement
from acquire.analysis.twin.arm import Arm, actuator_inertia
from acquire.analysis.twin.ladder import FULL, cad_model, ladder
from acquire.analysis.twin.replay import replay
from acquire.analysis.twin.scores import Score, median_score, score
from acquire.analysis.verdict import Test, Verdict, held_out_tests
from acquire.logs.log import Log
from acquire.model.actuator import Actuator
from acquire.model.terms.backlash import Backlash
from acquire.model.terms.inertia import Inertia
from acquire.review.floor import station_floor
from acquire.review.ledger import Entry, conditions

_FIRST_TERMS = (
    *("inertia", "actuator_inertia", "gravity", "gravity_bottom", "spring"),
    *("coulomb", "viscous", "weakening", "ripple"),
)


@dataclass(frozen=True)
class TwinInertia:
    value: float | None  # With no run to replay, there is no twin.
    chosen_because: str | None


@dataclass
class Card:
    subject: Subject
    fit: Fit
    sittings: list[Sitting]
    logs: dict[str, Log]  # Of the sittings that agree with the newest.
    terms: dict[str, Measurement]
    mounts: list[Mount]
    scoring: Scoring
    export: Export | None

    @property
    def entries(self) -> list[Entry]:
        return self.subject.entries

    @functools.cached_property
    def held_out(self) -> list[Entry]:
        return [entry for entry in in_role(self.subject.entries, "held_out") if entry.label in self.logs]

    @property
    def inertia(self) -> TwinInertia:
        if not self.fit.actuator:
            return TwinInertia(None, None)
        because = {
            "refused": "it was refused, so this is the value that predicts best",
            "not_run": "nothing measured it, so this is what the gains suit",
        }
        value = next(term.kg_m2 for term in self.fit.actuator.terms if isinstance(term, Inertia))
        return TwinInertia(value, because.get(self.terms["inertia"].status))

    @functools.cached_property
    def tests(self) -> list[Test]:
        return held_out_tests(self.held_out, self.logs, self.subject.station, self.scoring.floor)

    @functools.cached_property
    def verdict(self) -> Verdict:
        return self._verdict({label: each.angle_rad.rms for label, each in self.scoring.scores[FULL].items()})

    def _verdict(self, errors_rad: Mapping[str, float]) -> Verdict:
        return Verdict.of(
            self.tests, errors_rad, self.subject.station, drifted=any(it.disagrees for it in self.sittings)
        )

    def summary_of(self, twin: Actuator | None) -> dict[str, Any]:
        """How another twin does on these held-out runs."""
        if not (twin and self.held_out):
            return dict.fromkeys(("twin_error_mrad", "floor_multiple", "worst_class", "worst_multiple", "gate"))
        logs = [self.logs[entry.label] for entry in self.held_out]
        scores = {log.name: score(log, replay(twin, log), twin.torque_scale) for log in logs}
        verdict = self._verdict({label: each.angle_rad.rms for label, each in scores.items()})
        return self._summary(median_score(list(scores.values())), verdict)

    def _summary(self, median: Score | None, verdict: Verdict) -> dict[str, Any]:
        worst = verdict.worst_class
        return {
            "twin_error_mrad": median.angle_rad.rms * 1e3 if median else None,
            "floor_multiple": self.scoring.multiple(median),
            "worst_class": worst,
            "worst_multiple": verdict.classes[worst].floor_multiple if worst else None,
            "gate": verdict.gate,
        }

    @functools.cached_property
    def notes(self) -> list[str]:
        return notes_on(self)

    @property
    def conditions(self) -> dict[str, Any] | None:
        newest = [entry for entry in self.subject.entries if not entry.left_out_because][-1:]
        return conditions(newest[0].record) if newest else None

    def identified(self, fit: Fit) -> dict[str, Any]:
        """The file of this card's own fit, or of an earlier one."""
        is_own = fit is self.fit
        others = ("stop", "backlash") if is_own else ()
        runs = [entry for entry in self.subject.entries if entry.label in fit.trained_on or role_of(entry) in others]
        filmed = {each.recording.label: each.recording for mount in self.mounts[:1] for each, _ in mount.seen}
        return self.identity | {
            "terms": {name: term.as_json() for name, term in (self.terms if is_own else fit.terms).items()},
            "twin": fit.actuator.as_json() | {"covariance": fit.covariance()} if fit.actuator else None,
            "conditions": self.conditions,
            "runs": [hashes_of(entry) for entry in runs],
            "recordings": [hashes_of(each) for each in filmed.values() if is_own],
            "notes": self.notes if is_own else list(fit.notes),
        }

    @property
    def identity(self) -> dict[str, Any]:
        station = self.subject.station
        marks = {"simulated": self.subject.simulated, "assumed_frame": station.frame.assumed}
        return {"can_id": station.can_id, "name": station.name, "setup": station.setup, **marks}

    @functools.cached_property
    def headline(self) -> dict[str, Any]:
        verdict, station, board = self.verdict, self.subject.station, board_facts(self.subject)
        comparisons = compared_with_datasheet(station, self.terms, board["kt_nm_a"] if board else None)
        return (
            self.identity
            | self._summary(self.scoring.medians[FULL], verdict)
            | {
                "floor_mrad": self.scoring.floor.floor_mrad,
                "floor_stand_in": self.scoring.floor.stand_in,
                "classes": {name: dataclasses.asdict(each) for name, each in verdict.classes.items()},
                "classes_not_tested": verdict.not_tested,
                "shown_to_hold": verdict.shown_to_hold(self.logs, self.fit.torque_scale.value),
                "drift": {"sittings": [each.as_json() for each in self.sittings]} if verdict.drifted else None,
                "frame_by_camera": self.terms["camera_ratio"].details.get("verdict"),
                "notes": self.notes,
                "part": sheet.part if (sheet := station.datasheet) else None,
                "board": board,
                "datasheet": [dataclasses.asdict(each) for each in comparisons],
                "sittings": [each.as_json() for each in self.sittings],
            }
        )

    @property
    def why_untrained(self) -> tuple[str, str]:
        """And what to do about it."""
        lack = "There is no training run" if self.logs else "None of its runs can be used"
        command = f"To measure it: acquire campaign characterise --can-id {self.subject.station.can_id}"
        return f"{lack}, so no twin was fitted.", self.entries[-1].addressed(command)

    def how_to_run(self, name: str, for_training: bool) -> str:
        return how_to_run(self.subject, name, "train on" if for_training else "test")

    def as_json(self) -> dict[str, Any]:
        return self.headline | {
            "floor": dataclasses.asdict(self.scoring.floor),
            "twin_inertia": dataclasses.asdict(self.inertia),
            "models": self.scoring.as_json(),
            "runs": run_list(self.subject.entries, self.scoring, self.tests),
        }


def make_card(
    subject: Subject, on_progress: Callable[[str], None] = lambda _: None, earlier: Sequence[Fit] = ()
) -> Card:
    entries, station = subject.entries, subject.station

    def tell(words: str) -> None:
        on_progress(f"CAN {station.can_id}: {words}")

    sightings = witness([entry for entry in entries if not entry.left_out_because], on_progress)
    filmed = motor_terms(sightings, station.can_id)
    is_held_out = any(each.record["kind"] == "staircase" and each.filmed_by for each in in_role(entries, "held_out"))
    play_rad = None if is_held_out else filmed["backlash"].measured
    fit, sittings, logs, apart = pooled_fit(subject, tell, [Backlash(play_rad)] if play_rad else [], earlier)
    hardstops = [entry.load() for entry in in_role(entries, "stop") if entry.record["kind"] == "hardstop"]
    fitted = with_remedies(fit, station)
    terms = fitted | stop_terms(hardstops, station, fit.torque_scale) | filmed
    if fit.solution and "backlash" in fit.solution.chosen and not filmed["backlash"].measured:
        terms["backlash"] = fitted["backlash"]
    arm = Arm.of(station.load, terms, terms["inertia"].value)
    arm = arm if arm.known else Arm.of_links(subject.links_kg_m2, terms["inertia"].value)
    terms["actuator_inertia"] = actuator_inertia(terms, arm, station.load)
    terms = {name: _addressed(terms[name], entries[-1]) for name in dict.fromkeys([*_FIRST_TERMS, *terms])}
    held_out = [log for log in logs.values() if log.role == "held_out"]
    cad = cad_model(fit.actuator, station, subject.folder, held_out)
    tell("reducing the twin for plain MuJoCo")
    export = Export.of(fit, arm, _law(subject), logs)
    models = {model.name: model for model in ladder(fit.actuator, terms, export_model(export), cad)}
    floor = station_floor(entry for entry in entries if entry.label in logs or role_of(entry) == "stop")
    scoring = Scoring(subject.stem, models, logs, floor, apart)
    scoring.replay_all(fit.torque_scale.value, tell)
    return Card(subject, fit, sittings, logs, terms, mounts(sightings), scoring, export)


def _law(subject: Subject) -> Law | None:
    """The station's gains as the newest run had them, which are the board's own if it gives none."""
    usable = (each.record["gains"] for each in reversed(subject.entries) if not each.left_out_because)
    known = (gains for gains in usable if None not in (gains["kp_nm_rad"], gains["kd_nm_s_rad"]))
    return next((Law(it["kp_nm_rad"], it["kd_nm_s_rad"], subject.station.limits.cap_nm) for it in known), None)


def _addressed(term: Measurement, entry: Entry) -> Measurement:
    """With its commands ready to paste."""
    remedy = term.details.get("remedy")
    details = (
        term.details | {"remedy": remedy | {"command": entry.addressed(remedy["command"])}} if remedy else term.details
    )
    return dataclasses.replace(term, reason=term.reason and entry.addressed(term.reason), details=details)
