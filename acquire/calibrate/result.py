"""What a calibration found, as calibration.json has it."""

from acquire.twin.measurement import Measurement
from acquire.twin.reduced import Law
from acquire.twin.schema import Schema

INDEX, MODEL, REPORT = "calibration.json", "robot.xml", "report.html"


class Miss(Schema):
    """On the held-out logs."""

    rms_mrad: float
    mae_mrad: float


class Misses(Schema):
    drawn: Miss
    corrected: Miss  # In plain MuJoCo, as the model is written.
    full: Miss  # With friction that follows the load and the speed, as the twins have it.


class JointResult(Schema):
    joint: str
    gains: Law
    terms: dict[str, Measurement]
    drawn: dict[str, float]
    written: dict[str, float]
    held_out: Misses
    odd: str | None
    twin: str | None


class LinkResult(Schema):
    link: str
    terms: dict[str, Measurement]
    drawn: dict[str, float]


class Source(Schema):
    name: str
    role: str
    from_s: float
    to_s: float


class Calibration(Schema):
    robot: str
    model: str | None  # None, unless the correction beats the drawing.
    simulated: bool
    held_out: Misses
    odd_joints: list[str]
    delay: Measurement
    mass_kg: dict[str, float]
    joints: list[JointResult]
    links: list[LinkResult]
    undetermined: list[str]
    notes: list[str]
    logs: list[Source]
    sha256: dict[str, str | None]
