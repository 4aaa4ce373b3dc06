"""A twin's file, as a scorecard saves it in `identified/` and in `rounds/`."""

import hashlib
import json
import math
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, PlainSerializer, PlainValidator

from acquire.model.actuator import Actuator
from acquire.plan.tape import Floats
from acquire.twin.measurement import Measurement
from acquire.twin.reduced import Arm, Law, Reduced, Stepping

Json = dict[str, Any]
Gate = Literal["pass", "fail"] | None
Ranges = dict[str, tuple[float, float] | None]  # The least and the most of each quantity.
MotorKey = tuple[int | str, bool]  # A station's CAN id or an imported motor's name, and whether it is simulated.
# JSON has no infinity, so it is saved as null: the error of a twin that blew up, or the cap where there is none.
SizeOrInfinity = Annotated[float, BeforeValidator(lambda size: math.inf if size is None else size)]


class Schema(BaseModel):
    """Keys that a later release added are kept."""

    model_config = ConfigDict(frozen=True, extra="allow", defer_build=True)


class Identity(Schema):
    can_id: int | None
    name: str
    setup: str = ""
    imported: bool = False
    simulated: bool
    assumed_frame: bool = False

    @property
    def key(self) -> MotorKey:
        return self.name if self.can_id is None else self.can_id, self.simulated


@dataclass(frozen=True)
class ParameterCovariance:
    """Of the twin's parameters as the board counts torque, but for the ripple's, with every other term free."""

    parameters: list[str] = field(default_factory=list)  # Each is a term's name, a dot and a field's.
    matrix: list[list[float | None]] = field(default_factory=list)
    bounds: list[tuple[float | None, float | None]] = field(default_factory=list)

    @property
    def array(self) -> Floats:
        size = len(self.parameters)
        return np.asarray(np.nan_to_num(np.array(self.matrix, float).reshape(size, size)))

    def beside(self, other: Self) -> Self:
        """With parameters that were fitted apart."""
        rows = [row + [0.0] * len(other.matrix) for row in self.matrix]
        rows += [[*[0.0] * len(self.matrix), *row] for row in other.matrix]
        return type(self)(self.parameters + other.parameters, rows, self.bounds + other.bounds)


@dataclass(frozen=True)
class Variation:
    """From run to run."""

    friction_sd: float = 0.0  # As a share of it.
    reading_sd_rad: float = 0.0


class FittedModel(Schema):
    law: str
    controller: Json
    terms: dict[str, dict[str, float | list[float] | tuple[float, ...]]]
    covariance: ParameterCovariance = ParameterCovariance()

    @property
    def actuator(self) -> Actuator:
        return Actuator.from_json(dict(self))

    @property
    def sha256(self) -> str:
        return hashlib.sha256(json.dumps(self.terms, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


class SavedFile(Schema):
    file: str
    sha256: str


class SavedExport(Schema):
    """Each export target adds a key of its own."""

    gains: Annotated[Law, BeforeValidator(Law.uncapped_if_null)]
    arm: Arm
    variation: Variation
    logs: SavedFile
    timestep_s: float
    integrator: str
    mujoco: Reduced
    error_mrad: float | None
    full_error_mrad: float | None
    left_out: list[str]

    @property
    def stepping(self) -> Stepping:
        return Stepping(self.timestep_s, self.integrator)


class RunHashes(Schema):
    name: str
    json_sha256: str | None
    npz_sha256: str | None
    tape_sha256: str | None


class SavedTwin(Identity):
    terms: dict[str, Measurement]
    twin: FittedModel | None  # With no run to replay, there is none.
    conditions: Json | None = None
    runs: list[RunHashes]
    recordings: list[RunHashes] = []
    notes: list[str] = []
    part: str | None = None  # As its station's datasheet names it.
    gate: Gate = None
    shown_to_hold: Ranges | None = None
    winding_limit_c: float | None = None
    export: SavedExport | None = None  # A round of the history has none.
    split_digest: str

    @property
    def is_trained(self) -> bool:
        """If not, its model is only an inertia that suits the gains."""
        return bool(self.twin and self.twin.covariance.parameters)

    @property
    def undeclared_weight_nm(self) -> float | None:
        """The pull of a load whose inertia cannot be told from the actuator's."""
        gravity = self.terms.get("gravity")
        return gravity.measured if gravity and self.export and not self.export.arm.known else None


SavedActuator = Annotated[Actuator, PlainValidator(Actuator.from_json), PlainSerializer(Actuator.as_json)]
