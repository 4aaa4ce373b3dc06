"""What only the user can know of a robot and its logs."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from annotated_types import Ge, Gt, Le

_EACH = "One value, one for each joint, or patterns, as in 40,'*_knee=60'."


@dataclass(frozen=True, kw_only=True)
class CalibrateFlags:
    held_out: Annotated[tuple[Path, ...], "A log to judge by. Repeat it. Default: the last fifth of each log."] = ()
    kp_nm_rad: Annotated[tuple[str, ...], f"The position loop's stiffness. {_EACH}"] = ()
    kd_nm_s_rad: Annotated[tuple[str, ...], f"The position loop's damping. {_EACH}"] = ()
    cap_nm: Annotated[tuple[str, ...], f"The most torque that the loop could ask for. {_EACH}"] = ()
    twin: Annotated[tuple[Path, ...], "Start joints from a bench twin, as in '*_knee=can21.json'. Repeat it."] = ()
    total_mass_kg: Annotated[float | None, "What the whole robot weighs.", Gt(0), Le(1e4)] = None
    locked: Annotated[tuple[str, ...], "Joints that could not move, and stood as the model draws them."] = ()
    reversed: Annotated[tuple[str, ...], "Joints whose logged angles go against the model's."] = ()
    joints: Annotated[tuple[str, ...], "The joint of each column of a PACE file. Default: the model's order."] = ()
    time_column: Annotated[str | None, "A table's column of times."] = None
    time_unit: Annotated[Literal["s", "ms", "us", "ns"] | None, "If its heading names none."] = None
    position_unit: Annotated[Literal["rad", "mrad", "deg", "rev"] | None, "If the headings name none."] = None
    state_topic: Annotated[str | None, "A bag's topic of measured joint states, if it has several."] = None
    command_topic: Annotated[str | None, "A bag's topic of commanded joint states."] = None
    plan: Annotated[Path | None, "Write a motion to log to this CSV file, and fit nothing."] = None
    speed_rad_s: Annotated[float, "For --plan: the most speed.", Ge(0.1), Le(30)] = 3.0
    seconds: Annotated[float, "For --plan: how long it lasts.", Ge(10), Le(600)] = 60.0
    relative: Annotated[bool, "For --plan: count the angles from the first pose, as acquire tape does."] = False
    out: Annotated[Path, "The folder for the corrected model, the twins and the report."] = Path("calibrated")
