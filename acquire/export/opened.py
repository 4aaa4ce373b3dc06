"""Reading a twin from a scorecard, and reducing it for a model's time step."""

import dataclasses
import functools
import hashlib
import statistics
from dataclasses import dataclass
from pathlib import Path

from acquire.data.log import Log
from acquire.data.saved_logs import unpacked
from acquire.data.signals import ranges_of
from acquire.errors import BadInput
from acquire.evidence.swap import settle_for_reading
from acquire.export.on_bench import OnBench
from acquire.review.results import MALFORMED, read_json
from acquire.twin.migration import migrated
from acquire.twin.reduced import Reduced, Stepping
from acquire.twin.schema import Json

_SCORE_AGAIN = "Run acquire scorecard on its evidence again"


@dataclass(frozen=True)
class Cost:
    """The median RMS error on held-out runs, and that of each."""

    error_mrad: float | None
    runs_mrad: dict[str, float]


class OpenedTwin:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.warnings: set[str] = set()
        self._refitted: dict[Stepping, OnBench] = {}
        settle_for_reading(path.parent.parent)
        try:
            self.saved = saved = migrated(stored := read_json(path))
            if not (saved.twin and saved.export):
                raise BadInput(f"{path} {_why_no_export(stored)}")
            self.export, self.actuator, self.covariance = saved.export, saved.twin.actuator, saved.twin.covariance
        except OSError as error:
            remedy = "Give a file of a scorecard's folder identified/."
            raise BadInput(f"{path} cannot be read: {error.strerror}. {remedy}") from error
        except MALFORMED as error:
            raise BadInput(f"{path} is no twin, or was changed. Give a file of a scorecard's identified/.") from error
        self.logs_path = path.parent.parent / self.export.logs.file
        if saved.gate == "pass" and "shown_to_hold" not in saved.model_fields_set and self.logs:  # An older file.
            held_out = [log for log in self.logs if log.role == "held_out"]
            self.saved = saved.model_copy(update={"shown_to_hold": ranges_of(held_out, self.actuator.torque_scale)})

    @property
    def armature_warning(self) -> str | None:
        own = self.saved.terms["actuator_inertia"]
        if not self.export.arm.known and self.saved.terms["inertia"].value:
            return f"The armature includes whatever was on the bench's shaft. {own.reason}"
        return None if own.status == "measured" else f"The armature was not measured. {own.reason}"

    @functools.cached_property
    def logs(self) -> list[Log]:
        """None, if the file was taken out of its scorecard."""
        content = self.logs_path.read_bytes() if self.logs_path.is_file() else b""
        is_own = hashlib.sha256(content).hexdigest() == self.export.logs.sha256
        return unpacked(content, self.actuator.controller) if is_own else []

    def on_bench(self, stepping: Stepping) -> OnBench:
        if stepping not in self._refitted:
            export, own = self.export, Reduced.of(self.actuator, self.export.arm, stepping)
            is_refitted = self.logs and stepping != export.stepping
            reduced = own if is_refitted else dataclasses.replace(export.mujoco, delay_steps=own.delay_steps)
            training = [log for log in self.logs if log.role == "train" and is_refitted]
            plain = OnBench(self.actuator, export.arm, export.gains, stepping, reduced)
            self._refitted[stepping] = plain.refitted(training)
        return self._refitted[stepping]

    def cost(self, stepping: Stepping) -> Cost:
        if not self.logs:
            return Cost(self.export.error_mrad if stepping == self.export.stepping else None, {})
        model, held_out = self.on_bench(stepping), [log for log in self.logs if log.role == "held_out"]
        runs_mrad = {log.name: log.rms_miss_mrad(model.replay(log).position_rad) for log in held_out}
        return Cost(statistics.median(runs_mrad.values()) if runs_mrad else None, runs_mrad)


def _why_no_export(stored: Json) -> str:
    if "twin" not in stored:
        return f"is from a release that saved neither the gains nor the controller. {_SCORE_AGAIN}."
    if not stored["twin"]:
        return "has no twin, since no run could be replayed. Record some with: acquire identify"
    return f"is a round of the history, which is not exported. Give the file in identified/, or: {_SCORE_AGAIN}."
