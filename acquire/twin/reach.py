"""How far a twin was shown to hold, and what is said where more is asked of it."""

import math
from collections.abc import Mapping
from typing import Any

from acquire.twin.reduced import Law
from acquire.twin.schema import SavedTwin

NEAR_SHARE = 0.75  # Of a torque or a speed, how much a test must have reached.
_MARGIN = 1.05
_WORDS = {
    "torque_nm": "a torque of {:.3g} N·m",
    "speed_rad_s": "a speed of {:.3g} rad/s",
    "kp_nm_rad": "a kp of {:.3g}",
    "kd_nm_s_rad": "a kd of {:.3g}",
}


def range_words(ranges: Mapping[str, Any] | None) -> str:
    if not ranges:
        return "No class passes, so the twin has not been shown to hold anywhere."

    def between(name: str) -> str:
        return " to ".join(dict.fromkeys(f"{end:.3g}" for end in ranges[name] or (0,)))

    parts = [f"up to {ranges['speed_rad_s'][1]:.2g} rad/s and {ranges['torque_nm'][1]:.2g} N·m"]
    parts += [f"kp {between('kp_nm_rad')} N·m/rad", f"kd {between('kd_nm_s_rad')} N·m·s/rad"]
    parts += [f"{between('temperature_c')} °C"] if ranges["temperature_c"] else []
    return f"Shown to hold {', '.join(parts)}."


def beyond(saved: SavedTwin, **asked: float) -> str | None:
    """The station's cap counts as tested if a test came near it. A file from before ranges were saved says nothing."""
    if not (ranges := saved.shown_to_hold):
        return range_words(None) if "shown_to_hold" in saved.model_fields_set and saved.gate else None
    outside, scale = [], saved.terms["torque_scale"].measured or 1.0
    own_cap_nm = saved.export.gains.cap_nm * scale if saved.export else math.inf
    for name, value in asked.items():
        low, high = ranges[name] or (0.0, math.inf)
        high = max(high, own_cap_nm) if name == "torque_nm" and high >= NEAR_SHARE * own_cap_nm else high
        if math.isfinite(value) and not low / _MARGIN <= value <= high * _MARGIN:
            outside.append(_WORDS[name].format(value))
    return f"The twin was not tested at {' or '.join(outside)}. {range_words(ranges)}" if outside else None


def beyond_law(saved: SavedTwin, law: Law, torque_scale: float) -> str | None:
    return beyond(saved, torque_nm=law.cap_nm * torque_scale, kp_nm_rad=law.kp_nm_rad, kd_nm_s_rad=law.kd_nm_s_rad)
