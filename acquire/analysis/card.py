"""One motor's scorecard: its terms, its models, and how each did on each run."""

import dataclasses
import functools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from acquire.analysis.camera.terms import Mount, motor_terms, mounts
from acquire.analysis.camera.witness import witness
from acquire.analysis.fit.hard_stop import stop_terms
from acquire.analysis.fit.identify import Fit, identify, unfitted
from acquire.analysis.split import in_role, role_of
from acquire.analysis.subject import Subject
from acquire.analysis.terms import Measurement
from acquire.analysis.twin.ladder import FULL, Model, ladder
from acquire.analysis.twin.scores import Curves, Score, curves, median_score, score
from acquire.analysis.workers import in_parallel
from acquire.logs.log import Log
from acquire.model.terms.backlash import Backlash
from acquire.model.terms.inertia import Inertia
from acquire.plan.station import Station
from acquire.review.floor import Floor, station_floor
from acquire.review.ledger import Entry

TWIN_GRADE = 1.5  # Multiples of the floor, on the held-out median.
_FIRST_TERMS = ("inertia", "gravity", "gravity_bottom", "spring", "coulomb", "viscous", "weakening", "ripple")


@dataclass(frozen=True)
class TwinInertia:
    value: float | None  # With no run to replay, there is no twin.
    chosen_because: str | None


@dataclass
class Card:
    subject: Subject
    fit: Fit
    terms: dict[str, Measurement]
    floor: Floor
    mounts: list[Mount]
    models: dict[str, Model]
    scores: dict[str, dict[str, Score]]  # By model, then by run. Training runs meet only the full twin.
    curves: dict[str, Curves]  # Of the full twin, by run.

    @functools.cached_property
    def held_out(self) -> list[Entry]:
        return in_role(self.subject.entries, "held_out")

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

    def median(self, model: str, runs: Sequence[Entry]) -> Score | None:
        scores = self.scores[model]
        return median_score([scores[each.label] for each in runs if each.label in scores])

    @functools.cached_property
    def medians(self) -> dict[str, Score | None]:
        """Of the held-out runs, by model."""
        return {name: self.median(name, self.held_out) for name in self.models}

    def multiple(self, score: Score | None) -> float | None:
        return score.angle_rad.rms * 1e3 / self.floor.floor_mrad if score and self.floor.floor_mrad else None

    @property
    def twin_verdict(self) -> str | None:
        multiple = self.multiple(self.medians[FULL])
        return None if multiple is None else "pass" if multiple <= TWIN_GRADE else "fail"

    @property
    def notes(self) -> list[str]:
        """What a reader must know before trusting the figures."""
        judging = map(self.subject.entries[-1].addressed, self._notes_on_judging())
        return [*judging, *self._notes_on_terms(), *self.subject.notes]

    def _notes_on_judging(self) -> Iterator[str]:
        repeat = f"acquire tape --can-id {self.subject.station.can_id} --tape pickplace --repeat 5"
        repeated = {label for tape in self.floor.tapes for label in tape.runs}
        if not self.held_out:
            yield f"No run is held out, so the twin is not judged. Run: {repeat}"
        elif not repeated:
            yield f"There is no floor, and so no gate. Run: {repeat}"
        elif self.floor.stand_in:
            yield f"The floor is a stand-in, from the cycles of a sine. To measure it: {repeat}"
        elif not repeated & {entry.label for entry in self.held_out}:
            yield f"The floor is from training runs alone, which move otherwise. To measure it better: {repeat}"
        trained_on = {entry.record["tape"]["sha256"] for entry in in_role(self.subject.entries, "train")}
        if seen := [entry.label for entry in self.held_out if entry.record["tape"]["sha256"] in trained_on]:
            yield f"{seen[0]} is held out, but a training run played the same tape. Test with another --seed or kind."
        if (full := self.medians[FULL]) and math.isinf(full.angle_rad.max):
            yield "The full twin blew up: its inertia is too small for the gains. Measure that with a chirp."
        if self.subject.station.cad and (reason := self.models["cad"].reason):
            yield f"The cad model was not scored. {reason}"
        yield from self.models["cad"].notes

    def _notes_on_terms(self) -> Iterator[str]:
        terms = self.terms
        if self.inertia.chosen_because:
            yield f"The twin's inertia is chosen: {self.inertia.chosen_because}."
        in_twin = self.fit.actuator.by_name if self.fit.actuator else {}
        if "coulomb" not in in_twin:
            yield "The twin has no friction, since none was measured."
        if self.fit.solution and (confused := sorted(self.fit.solution.confused)):
            yield f"The runs cannot tell {' from '.join(confused)}. Both are refused, and the twin keeps their sum."
        if refused := [name for name in in_twin if name != "inertia" and not terms[name].measured]:
            yield f"These are refused, and yet in the twin, since it predicts better with them: {', '.join(refused)}."
        yield from self.fit.notes
        if terms["backlash"].measured and terms["backlash"].details.get("lower_bound"):
            yield "The twin's backlash is only a lower bound."
        if terms["torque_scale"].status == "refused" and terms["torque_scale"].value is not None:
            yield f"The torque scale was refused. {terms['torque_scale'].reason}."
        if not terms["torque_scale"].measured:
            yield "Torques are the board's own estimate, and its error is outside the intervals."

    def scene_file(self, model: Model) -> str | None:
        return f"twins/{self.subject.stem}_{model.name}.xml" if model.twin else None

    @property
    def identity(self) -> dict[str, Any]:
        station = self.subject.station
        marks = {"simulated": self.subject.simulated, "assumed_frame": station.frame.assumed}
        return {"can_id": station.can_id, "name": station.name, "setup": station.setup, **marks}

    @property
    def headline(self) -> dict[str, Any]:
        full = self.medians[FULL]
        return self.identity | {
            "twin_error_mrad": full.angle_rad.rms * 1e3 if full else None,
            "floor_mrad": self.floor.floor_mrad,
            "floor_stand_in": self.floor.stand_in,
            "floor_multiple": self.multiple(full),
            "gate": self.twin_verdict,
            "frame_by_camera": self.terms["camera_ratio"].details.get("verdict"),
            "notes": self.notes,
        }

    def as_json(self) -> dict[str, Any]:
        return self.headline | {
            "floor": dataclasses.asdict(self.floor),
            "twin_inertia": dataclasses.asdict(self.inertia),
            "models": {name: self._model_json(model) for name, model in self.models.items()},
        }

    def _model_json(self, model: Model) -> dict[str, Any]:
        roles = {entry.label: role_of(entry) for entry in self.subject.entries}
        return {
            "group": model.group,
            "scene": self.scene_file(model),
            "current_loop": model.twin.actuator.controller.current_loop if model.twin else None,
            "reason": model.reason,
            "held_out": self._score_json(median) if (median := self.medians[model.name]) else None,
            "runs": {
                label: {"role": roles[label]} | self._score_json(score)
                for label, score in self.scores[model.name].items()
            },
        }

    def _score_json(self, score: Score) -> dict[str, Any]:
        return {
            "angle_rad": score.angle_rad.as_json(),
            "torque_nm": score.torque_nm.as_json(),
            "floor_multiple": self.multiple(score),
            "diverged": math.isinf(score.angle_rad.rms),
        }


def make_card(subject: Subject, on_progress: Callable[[str], None] = lambda _: None) -> Card:
    entries, station, logs = subject.entries, subject.station, subject.logs()

    def tell(words: str) -> None:
        on_progress(f"CAN {station.can_id}: {words}")

    sightings = witness([entry for entry in entries if not entry.left_out_because], on_progress)
    filmed = motor_terms(sightings, station.can_id)
    fit = _fitted(list(logs.values()), station, filmed["backlash"], tell)
    hardstops = [entry.load() for entry in in_role(entries, "stop") if entry.record["kind"] == "hardstop"]
    terms = fit.terms | stop_terms(hardstops, station, fit.torque_scale) | filmed
    if fit.terms["backlash"].measured and not filmed["backlash"].measured:
        terms["backlash"] = fit.terms["backlash"]
    terms = {
        name: dataclasses.replace(terms[name], reason=entries[-1].addressed(terms[name].reason or "") or None)
        for name in dict.fromkeys([*_FIRST_TERMS, *terms])
    }
    held_out = [log for log in logs.values() if log.role == "held_out"]
    models = {model.name: model for model in ladder(fit.actuator, terms, station, subject.folder, held_out)}
    card = Card(
        subject, fit, terms, station_floor(entries), mounts(sightings), models, {name: {} for name in models}, {}
    )
    _score(card, held_out, logs.values(), tell)
    return card


def _fitted(logs: Sequence[Log], station: Station, backlash: Measurement, tell: Callable[[str], None]) -> Fit:
    if not (training := [log for log in logs if log.role == "train"]):
        return unfitted(station, logs[-1] if logs else None)
    return identify(training, station, [Backlash(backlash.measured)] if backlash.measured else [], tell)


def _score(card: Card, held_out: Sequence[Log], every_log: Iterable[Log], tell: Callable[[str], None]) -> None:
    """The full twin goes first, and here, so that it is compiled before the workers are forked."""
    scale = card.fit.torque_scale.value
    for log in every_log if (full := card.models[FULL].twin) else ():
        assert full
        replayed = full.replay(log)
        card.scores[FULL][log.name], card.curves[log.name] = score(log, replayed, scale), curves(log, replayed, scale)
    jobs = [(name, it.twin, log) for name, it in card.models.items() if it.twin and name != FULL for log in held_out]
    scores = in_parallel(lambda job: score(job[2], job[1].replay(job[2]), scale), jobs)
    for number, ((name, _, log), result) in enumerate(zip(jobs, scores, strict=True), 1):
        card.scores[name][log.name] = result
        tell(f"replaying, {number} of {len(jobs)}")
