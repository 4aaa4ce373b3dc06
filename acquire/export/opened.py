"""Reading a twin from a scorecard. That needs only the base install."""

import contextlib
import functools
import hashlib
from pathlib import Path

from acquire.data.log import Log
from acquire.data.saved_logs import unpacked
from acquire.errors import BadInput
from acquire.evidence.swap import settle_for_reading
from acquire.review.results import MALFORMED, read_json
from acquire.twin.measurement import contradicting_ratio
from acquire.twin.migration import migrated
from acquire.twin.schema import Json, ParameterCovariance
from acquire.twin.spreads import as_reported

_SCORE_AGAIN = "Run acquire scorecard on its evidence again"


class OpenedTwin:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.warnings: set[str] = set()
        settle_for_reading(path.parent.parent)
        try:
            self.saved = saved = migrated(stored := read_json(path))
            if not (saved.twin and saved.export):
                raise BadInput(f"{path} {_why_no_export(stored)}")
            self.export, self.actuator, self._fitted = saved.export, saved.twin.actuator, saved.twin.covariance
        except OSError as error:
            remedy = "Give a file of a scorecard's folder identified/."
            raise BadInput(f"{path} cannot be read: {error.strerror}. {remedy}") from error
        except MALFORMED as error:
            raise BadInput(f"{path} is no twin, or was changed. Give a file of a scorecard's identified/.") from error
        self.logs_path = path.parent.parent / self.export.logs.file
        if saved.gate == "pass" and "shown_to_hold" not in saved.model_fields_set and self.logs:  # An older file.
            with contextlib.suppress(ModuleNotFoundError):
                from acquire.data.signals import ranges_of

                ranges = ranges_of([log for log in self.logs if log.role == "held_out"], self.actuator.torque_scale)
                self.saved = saved.model_copy(update={"shown_to_hold": ranges})

    @functools.cached_property
    def covariance(self) -> ParameterCovariance:
        return as_reported(self.actuator, self._fitted, self.saved.terms)

    @property
    def armature_warning(self) -> str | None:
        own = self.saved.terms["actuator_inertia"]
        if not self.export.arm.known and self.saved.terms["inertia"].value:
            return f"The armature includes whatever was on the bench's shaft. {own.reason}"
        return None if own.status == "measured" else f"The armature was not measured. {own.reason}"

    def check_fit_for_a_robot(self) -> None:
        terms = self.saved.terms
        if ratio := contradicting_ratio(terms):
            raise BadInput(
                f"{self.path}: the camera saw the output turn {ratio.value:.3f} times as far as the station says, so "
                f"the twin's figures are wrong. Set output_per_board = {ratio.details['implied_output_per_board']:.4g} "
                "in the station's file, check its limits, and measure again."
            )
        fitted = [term for term in self.actuator.terms if term.group not in ("bench", "driver")]
        names = [quantity.name for term in fitted for quantity in term.quantities if quantity.name in terms]
        if all(terms[name].status != "measured" for name in names):
            why = terms["inertia"].reason or "See its report."
            raise BadInput(f"{self.path} has no measured term, so its figures may be far off. {why}")
        if weight_nm := self.saved.undeclared_weight_nm:
            raise BadInput(
                f"{self.path}: a weight of {weight_nm:.2g} N·m hung on the bench's shaft, and its inertia would "
                f"go into your robot's armature. {terms['actuator_inertia'].reason}"
            )

    @functools.cached_property
    def logs(self) -> list[Log]:
        """None, if the file was taken out of its scorecard."""
        content = self.logs_path.read_bytes() if self.logs_path.is_file() else b""
        is_own = hashlib.sha256(content).hexdigest() == self.export.logs.sha256
        return unpacked(content, self.actuator.controller) if is_own else []


def _why_no_export(stored: Json) -> str:
    if "twin" not in stored:
        return f"is from a release that saved neither the gains nor the controller. {_SCORE_AGAIN}."
    if not stored["twin"]:
        return "has no twin, since no run could be replayed. Record some with: acquire identify"
    return f"is a round of the history, which is not exported. Give the file in identified/, or: {_SCORE_AGAIN}."
