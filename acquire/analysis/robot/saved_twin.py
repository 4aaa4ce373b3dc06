"""Reading a twin from a scorecard, and reducing it for a model's time step."""

import dataclasses
import functools
import hashlib
import math
import statistics
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from acquire.analysis.former import read_json
from acquire.analysis.robot.draws import Variation
from acquire.analysis.robot.on_bench import OnBench
from acquire.analysis.robot.reduced import Law, Reduced, Stepping
from acquire.analysis.robot.saved_logs import unpacked
from acquire.analysis.twin.arm import Arm
from acquire.analysis.twin.scores import score
from acquire.errors import BadInput
from acquire.evidence.swap import settle_for_reading
from acquire.logs.log import Log
from acquire.model.actuator import Actuator

_SCORE_AGAIN = "Run acquire scorecard on its evidence again"


@dataclass(frozen=True)
class Cost:
    """The median RMS error on held-out runs, and that of each."""

    error_mrad: float | None
    runs_mrad: dict[str, float]


class SavedTwin:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._refitted: dict[Stepping, OnBench] = {}
        settle_for_reading(path.parent.parent)
        try:
            self._read(read_json(path))
        except OSError as error:
            remedy = "Give a file of a scorecard's folder identified/."
            raise BadInput(f"{path} cannot be read: {error.strerror}. {remedy}") from error
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise BadInput(f"{path} is no twin, or was changed. Give a file of a scorecard's identified/.") from error

    def _read(self, identified: dict[str, Any]) -> None:
        self.identified, self._terms = identified, identified["terms"]
        if not identified.get("export"):
            raise BadInput(f"{self.path} {_why_no_export(identified)}")
        self.export, self.actuator = identified["export"], Actuator.from_json(identified["twin"])
        self.arm, self.variation = Arm(**self.export["arm"]), Variation(**self.export["variation"])
        self.law = Law(**{key: math.inf if value is None else value for key, value in self.export["gains"].items()})
        self.covariance = identified["twin"]["covariance"]
        self._stepping = Stepping(self.export["timestep_s"], self.export["integrator"])
        self._reduced = Reduced(**self.export["mujoco"])
        self.logs_path, self._logs_sha256 = (
            self.path.parent.parent / self.export["logs"]["file"],
            self.export["logs"]["sha256"],
        )

    @property
    def armature_doubt(self) -> str | None:
        own = self._terms["actuator_inertia"]
        if not self.arm.known and self._terms["inertia"]["value"]:
            return f"The armature includes whatever was on the bench's shaft. {own['reason']}"
        return None if own["status"] == "measured" else f"The armature was not measured. {own['reason']}"

    @functools.cached_property
    def logs(self) -> list[Log]:
        """None, if the file was taken out of its scorecard."""
        content = self.logs_path.read_bytes() if self.logs_path.is_file() else b""
        is_own = hashlib.sha256(content).hexdigest() == self._logs_sha256
        return unpacked(content, self.actuator.controller) if is_own else []

    def on_bench(self, stepping: Stepping) -> OnBench:
        if stepping not in self._refitted:
            own = Reduced.of(self.actuator, self.arm, stepping)
            is_refitted = self.logs and stepping != self._stepping
            reduced = own if is_refitted else dataclasses.replace(self._reduced, delay_steps=own.delay_steps)
            training = [log for log in self.logs if log.role == "train" and is_refitted]
            self._refitted[stepping] = OnBench(self.actuator, self.arm, self.law, stepping, reduced).refitted(training)
        return self._refitted[stepping]

    def cost(self, stepping: Stepping) -> Cost:
        if not self.logs:
            return Cost(self.export["error_mrad"] if stepping == self._stepping else None, {})
        model, held_out = self.on_bench(stepping), [log for log in self.logs if log.role == "held_out"]
        runs_mrad = {log.name: 1e3 * score(log, model.replay(log), 1.0).angle_rad.rms for log in held_out}
        return Cost(statistics.median(runs_mrad.values()) if runs_mrad else None, runs_mrad)


def _why_no_export(identified: dict[str, Any]) -> str:
    if "twin" not in identified:
        return f"is from a release that saved neither the gains nor the controller. {_SCORE_AGAIN}."
    if not identified["twin"]:
        return "has no twin, since no run could be replayed. Record some with: acquire identify"
    return f"is a round of the history, which is not exported. Give the file in identified/, or: {_SCORE_AGAIN}."
