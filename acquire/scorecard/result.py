"""All that is concluded about a motor, as `scorecard.json` saves it."""

import collections
import statistics
from dataclasses import dataclass
from typing import Literal, NotRequired

from typing_extensions import TypedDict

from acquire.data.dataset import Dataset
from acquire.judge.drift import Sitting
from acquire.judge.floor import Floor
from acquire.judge.gate import ClassResult, Summary
from acquire.judge.limb import LimbTest
from acquire.judge.scoring import ModelResult
from acquire.scorecard.board_facts import BoardFacts
from acquire.scorecard.datasheet import Comparison
from acquire.twin.measurement import Measurement, Objection
from acquire.twin.schema import Identity, Json, Ranges, Schema

Outcome = Literal["passed", "failed", "undecided", "not_run"]
State = Literal["needs_work", "incomplete", "ready"]
LONG_KEYS = {"floor", "twin_inertia", "models", "runs", "logs"}  # They are saved, and left out of `--json`.


@dataclass(frozen=True)
class Check:
    status: Outcome
    finding: str
    remedy: str | None = None


@dataclass(frozen=True)
class NextStep:
    state: State
    check: str | None
    finding: str
    remedy: str | None


@dataclass(frozen=True)
class TwinInertia:
    value: float | None  # With no run to replay, there is no twin.
    chosen_because: str | None


class RoundEntry(Summary):
    twin_sha256: str
    file: str | None = None  # Unless it is lost.
    date: str | None = None
    training_runs: int
    round: int = 0


class Against(Summary):
    """The old twin on today's held-out runs, and what has changed since."""

    scorecard: str
    compared: list[str]
    changed: list[str]
    terms: dict[str, Json]
    conditions_changed: dict[str, Json] | None  # None where the old ones are not known.


ListedRun = TypedDict(
    "ListedRun",
    {
        "name": str,
        "test": str,
        "role": str,
        "class": str | None,
        "started": str | None,
        "note": str,
        "error_mrad": float | None,
        "floor_mrad": float | None,
        "friction_nm": NotRequired[float | None],
        "replayed": bool,
        "drifted": bool,
        "left_out": str | None,
    },
)


class Findings(Summary, Identity):
    stem: str  # Of its files.
    twin_mae_mrad: float | None
    delayed_command_mae_mrad: float | None
    floor_mrad: float | None
    floor_stand_in: bool
    classes: dict[str, ClassResult]
    classes_not_tested: list[str]
    shown_to_hold: Ranges | None
    drift: dict[Literal["sittings"], list[Sitting]] | None
    objection: Objection | None = None
    frame_by_camera: str | None
    notes: list[str]
    part: str | None
    board: BoardFacts | None
    datasheet: list[Comparison]
    sittings: list[Sitting]
    against: Against | None
    history: list[RoundEntry]
    floor: Floor
    twin_inertia: TwinInertia
    logs: dict[str, Json]  # How each imported log was read.
    models: dict[str, ModelResult]
    runs: list[ListedRun]

    def multiples(self, model: str) -> list[tuple[ListedRun, float]]:
        """Each held-out run, with this model's error on it in multiples of its floor."""
        scores = self.models[model].runs if model in self.models else {}
        return [
            (run, 1e3 * scores[run["name"]]["angle_rad"]["rms"] / run["floor_mrad"])
            for run in self.runs
            if run["floor_mrad"] and run["name"] in scores
        ]

    def worst_test(self, model: str) -> float | None:
        """As the gate judges the full twin."""
        tests = collections.defaultdict(list)
        for run, multiple in self.multiples(model):
            tests[run["test"], run["floor_mrad"]].append(multiple)
        return max(map(statistics.fmean, tests.values()), default=None)


@dataclass(frozen=True)
class Case:
    """What a check is shown."""

    findings: Findings
    terms: dict[str, Measurement]
    dataset: Dataset
    is_trained: bool


class MotorResult(Findings):
    checks: dict[str, Check]
    next_step: NextStep


class Index(Schema):
    split_digest: str
    twin_grade: float
    stations: list[MotorResult]
    kept: list[Json]  # The motors that the folder held and this evidence has not, as their own release listed them.
    limbs: list[LimbTest]
    left_out: list[Json]
    passed_over: list[str]
