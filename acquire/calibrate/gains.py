"""Options that give each joint a value: one for all, one for each, or by pattern."""

import math
from collections.abc import Sequence

from acquire.calibrate.flags import CalibrateFlags
from acquire.data.importing.control_law import Stated
from acquire.errors import BadInput
from acquire.plan.options import flag, matching, one_each


def by_joint(option: str, texts: Sequence[str], joints: Sequence[str]) -> list[float | None]:
    """A pattern overrides what was given before it."""
    given = [text.rpartition("=")[::2] for text in texts]
    plain = [_number(option, text) for pattern, text in given if not pattern]
    values = dict(zip(joints, one_each(option, plain, len(joints), "joints"), strict=True))
    for pattern, text in given:
        values |= dict.fromkeys(matching(option, pattern.strip(), joints) if pattern else (), _number(option, text))
    if given and (lacking := [joint for joint, value in values.items() if value is None]):
        raise BadInput(f"{flag(option)} has no value for {', '.join(lacking)}. Give one for all before the patterns.")
    return list(values.values())


def _number(option: str, text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not (0 < value <= 1e7 or (value == 0 and option == "kd_nm_s_rad")):
        raise BadInput(f"{flag(option)} cannot be {text!r}. Give a positive number, as in 40 or '*_knee=60'.")
    return value


def laws_of(flags: CalibrateFlags, joints: Sequence[str]) -> list[Stated]:
    if not (flags.kp_nm_rad and flags.kd_nm_s_rad):
        raise BadInput(
            "The logs do not say their gains, and a model's own may be others. "
            "Give --kp-nm-rad and --kd-nm-s-rad as the robot had them, and --cap-nm if it had a cap."
        )
    columns = (by_joint(option, getattr(flags, option), joints) for option in Stated._fields)
    return [Stated(*figures) for figures in zip(*columns, strict=True)]
