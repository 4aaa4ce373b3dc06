"""What a scorecard saves of a twin for its use in a robot."""

import dataclasses
import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from acquire.analysis.fit.identify import Fit
from acquire.analysis.robot.draws import Variation, variation_of
from acquire.analysis.robot.on_bench import OnBench
from acquire.analysis.robot.reduced import Law, Reduced, Stepping, for_other_simulators, left_out
from acquire.analysis.scoring import Scoring
from acquire.analysis.twin.arm import Arm
from acquire.analysis.twin.ladder import FULL, Model
from acquire.logs.log import Log

MUJOCO = "mujoco"


@dataclass(frozen=True)
class Export:
    on_bench: OnBench
    variation: Variation

    @classmethod
    def of(cls, fit: Fit, arm: Arm, law: Law | None, logs: Mapping[str, Log]) -> Self | None:
        """With no `law`, it is that of the logs."""
        if not (twin := fit.actuator):
            return None
        training, law = [log for log in logs.values() if log.role == "train"], law or Law.stiffest_of([*logs.values()])
        plain = OnBench(twin, arm, law, Stepping(), Reduced.of(twin, arm, Stepping()))
        return cls(plain.refitted(training), variation_of(twin, fit.covariance(), training))

    def as_json(self, scoring: Scoring, packed_logs: bytes) -> dict[str, Any]:
        it = self.on_bench
        errors = {name: scoring.medians[name] for name in (MUJOCO, FULL)}
        errors_mrad = {name: score and 1e3 * score.angle_rad.rms for name, score in errors.items()}
        return {
            "gains": dataclasses.asdict(it.law),
            "arm": dataclasses.asdict(it.arm),
            "variation": dataclasses.asdict(self.variation),
            "logs": {"file": logs_file(scoring.stem), "sha256": hashlib.sha256(packed_logs).hexdigest()},
            **dataclasses.asdict(it.stepping),
            MUJOCO: dataclasses.asdict(it.reduced),
            "error_mrad": errors_mrad[MUJOCO],
            "full_error_mrad": errors_mrad[FULL],
            "left_out": left_out(it.twin),
            **for_other_simulators(it.reduced, it.law.times(it.twin.torque_scale)),
        }


def logs_file(stem: str) -> str:
    return f"logs/{stem}.npz"


def export_model(export: Export | None) -> Model:
    about = f"as acquire apply exports it, at {Stepping().timestep_s * 1e3:g} ms"
    return Model(MUJOCO, about, "export", export.on_bench if export else None)
