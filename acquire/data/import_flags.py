"""What only the user can know of a foreign log."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from annotated_types import Ge, Gt, Le, Lt

from acquire.errors import BadInput

_Angle = Literal["rad", "mrad", "deg", "rev"]
_EACH = "One value, or one for each motor of the file."


@dataclass(frozen=True, kw_only=True)
class TableFlags:
    time_column: Annotated[str | None, "A table's column of times."] = None
    time_unit: Annotated[Literal["s", "ms", "us", "ns"] | None, "If its heading names none."] = None
    command_column: Annotated[str | None, "A table's column of the positions that the loop followed."] = None
    position_unit: Annotated[_Angle | None, "Of the position and the command, if their headings name none."] = None
    velocity_column: Annotated[str | None, "A table's column of measured velocities."] = None
    command_velocity_column: Annotated[str | None, "A table's column of commanded velocities."] = None
    velocity_unit: Annotated[Literal["rad/s", "deg/s", "rev/s", "rpm"] | None, "If their headings name none."] = None
    torque_column: Annotated[str | None, "A table's column of measured torques."] = None
    torque_unit: Annotated[Literal["nm"] | None, "If their headings name none."] = None


@dataclass(frozen=True, kw_only=True)
class _LogFlags:
    name: Annotated[str, "The motor's name. Logs of one name are fitted together."]
    out: Annotated[Path, "The folder to store the logs in."]
    role: Annotated[Literal["train", "held_out"], "Whether the logs teach the twin or judge it."] = "train"
    hold_out_last: Annotated[float | None, "Hold out this share of each log's rows.", Gt(0), Lt(1)] = None
    kp_nm_rad: Annotated[
        tuple[float, ...], f"The position loop's stiffness, at the joint. {_EACH}", Gt(0), Le(1e7)
    ] = ()
    kd_nm_s_rad: Annotated[
        tuple[float, ...], f"The position loop's damping, at the joint. {_EACH}", Ge(0), Le(1e6)
    ] = ()
    cap_nm: Annotated[tuple[float, ...], f"The most torque that the loop could ask for. {_EACH}", Gt(0), Le(1e6)] = ()
    config: Annotated[Path | None, "What moteus_tool --dump-config printed, for the gains and the ratio."] = None
    duty_per_rad: Annotated[float | None, "For BAM: the duty for one rad of error, at a kp of 1.", Gt(0)] = None
    gear_ratio: Annotated[float | None, "Turns of the rotor to one of the joint.", Ge(0.01), Le(1000)] = None
    mass_kg: Annotated[float | None, "A known mass on the arm.", Gt(0), Le(1000)] = None
    arm_m: Annotated[float | None, "From the axis to that mass.", Gt(0), Le(10)] = None
    bare_shaft: Annotated[bool, "Nothing was on the shaft, so all its inertia is the actuator's."] = False
    position_column: Annotated[str | None, "A table's column of measured positions."] = None
    counts_per_turn: Annotated[
        float | None, "For angles in an encoder's counts: those of a turn of the joint.", Gt(0)
    ] = None
    control_torque_column: Annotated[str | None, "A table's column of the torques that the loop asked for."] = None
    feedforward_column: Annotated[str | None, "A table's column of the torques that were sent as feedforward."] = None
    state_topic: Annotated[str | None, "A bag's topic of measured joint states, if it has several."] = None
    command_topic: Annotated[str | None, "A bag's topic of commanded joint states."] = None
    joint: Annotated[tuple[str, ...], "A bag's joints, by name or pattern. Default: all that move."] = ()


@dataclass(frozen=True, kw_only=True)
class ImportFlags(TableFlags, _LogFlags):
    def __post_init__(self) -> None:
        if (self.mass_kg is None) != (self.arm_m is None):
            raise BadInput("Give both --mass-kg and --arm-m, or neither.")
        if self.bare_shaft and self.mass_kg:
            raise BadInput("A bare shaft carries no mass. Give --bare-shaft or --mass-kg, and not both.")
        if bool(self.kp_nm_rad) != bool(self.kd_nm_s_rad):
            raise BadInput("Give both --kp-nm-rad and --kd-nm-s-rad, or neither. With no damping, give 0.")
        if self.hold_out_last and self.role != "train":
            raise BadInput("--hold-out-last gives each part its role. Leave out --role.")
