"""One motor's scorecard: its terms, its models, and how each did on each run."""

import dataclasses
import functools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from acquire.analysis.camera.terms import Mount, motor_terms, mounts
from acquire.analysis.camera.witness import witness
from acquire.analysis.fit.identify import identify
from acquire.analysis.fit.inertia import inertia_from_gains
from acquire.analysis.split import in_role, role_of
from acquire.analysis.subject import Subject
from acquire.analysis.terms import Measurement
from acquire.analysis.twin.ladder import FULL, Model, ladder
from acquire.analysis.twin.replay import Twin
from acquire.analysis.twin.scores import Curves, Score, median_score, score_twin
from acquire.analysis.workers import in_parallel
from acquire.review.floor import Floor, station_floor
from acquire.review.ledger import Entry

TWIN_GRADE = 1.5  # Multiples of the floor, on the held-out median.


@dataclass(frozen=True)
class TwinInertia:
    value: float | None  # With no run to replay, there is no twin.
    chosen_because: str | None


@dataclass
class Card:
    subject: Subject
    terms: dict[str, Measurement]
    inertia: TwinInertia
    floor: Floor
    mounts: list[Mount]
    models: dict[str, Model]
    scores: dict[str, dict[str, Score]]  # By model, then by run. Training runs meet only the full twin.
    curves: dict[str, Curves]  # Of the full twin, by run.

    @functools.cached_property
    def held_out(self) -> list[Entry]:
        return in_role(self.subject.entries, "held_out")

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
        if (full := self.medians[FULL]) and math.isinf(full.angle_rad.max):
            yield "The full twin blew up: its inertia is too small for the gains. Measure that with a chirp."
        if self.subject.station.cad and (reason := self.models["cad"].reason):
            yield f"The cad model was not scored. {reason}"
        yield from self.models["cad"].notes

    def _notes_on_terms(self) -> Iterator[str]:
        terms = self.terms
        if self.inertia.chosen_because:
            yield f"The twin's inertia is chosen: {self.inertia.chosen_because}."
        if not terms["coulomb"].measured:
            yield "The twin has no friction, since none was measured."
        if terms["gravity"].status == "refused" and (terms["gravity"].low or 0.0) > 0:
            yield "The twin has no gravity: there seems to be some, but it was refused."
        if terms["backlash"].measured and terms["backlash"].details["lower_bound"]:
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
            "current_loop": model.twin.current_loop if model.twin else None,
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
    entries, station = subject.entries, subject.station
    training, held_out = in_role(entries, "train"), in_role(entries, "held_out")
    on_progress(f"CAN {station.can_id}: identifying")
    hardstops = [entry.load() for entry in in_role(entries, "stop") if entry.record["kind"] == "hardstop"]
    terms = identify([entry.load() for entry in training], hardstops, station)
    sightings = witness([entry for entry in entries if not entry.left_out_because], on_progress)
    terms |= motor_terms(sightings, station.can_id)
    terms = {
        name: dataclasses.replace(term, reason=term.reason and entries[-1].addressed(term.reason))
        for name, term in terms.items()
    }
    training += in_role(entries, "backlash")
    inertia = _twin_inertia(terms["inertia"], training or held_out)
    models = {model.name: model for model in ladder(terms, inertia.value, station, subject.folder, held_out)}

    wanted = [
        (model.name, model.twin, entry)
        for model in models.values()
        for entry in (held_out + training if model.name == FULL else held_out)
        if model.twin
    ]
    # Two models are often the same twin. The longest replays go first, so that no core idles at the end.
    unique = {(twin, entry.label): entry for _, twin, entry in sorted(wanted, key=lambda job: -job[2].record["rows"])}
    results: dict[tuple[Twin, str], tuple[Score, Curves]] = {}
    jobs = list(unique)
    for job, result in zip(jobs, in_parallel(lambda job: score_twin(unique[job].load(), job[0]), jobs), strict=True):
        results[job] = result
        on_progress(f"CAN {station.can_id}: replaying, {len(results)} of {len(jobs)}")

    card = Card(
        subject, terms, inertia, station_floor(entries), mounts(sightings), models, {name: {} for name in models}, {}
    )
    for name, twin, entry in wanted:
        card.scores[name][entry.label], curves = results[twin, entry.label]
        if name == FULL:
            card.curves[entry.label] = curves
    return card


def _twin_inertia(term: Measurement, usable: Sequence[Entry]) -> TwinInertia:
    if term.measured:
        return TwinInertia(term.measured, None)
    if term.high and term.high > 0:
        return TwinInertia(term.high, "it was refused, so this is its interval's upper bound")
    if not usable:
        return TwinInertia(None, None)
    return TwinInertia(inertia_from_gains(usable[-1].record), "nothing measured it, so this is what the gains suit")
