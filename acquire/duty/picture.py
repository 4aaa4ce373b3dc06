"""Each joint's gait over the envelope, and its winding's temperature."""

from collections.abc import Sequence
from typing import BinaryIO

import numpy as np
from matplotlib.axes import Axes

from acquire.duty.verdict import Duty
from acquire.review.plot import drawing

_GAIT, _COLD, _WARM, _LIMIT = "#0072b2", "#555555", "#e69f00", "#d50000"
_MOST_POINTS, _ROOM = 5000, 1.6
_ROW_IN = 3.6


def draw_duty(duties: Sequence[Duty], limit_c: float, file_format: str, file: BinaryIO) -> None:
    with drawing(file, file_format) as figure:
        figure.set_size_inches(12, 1 + _ROW_IN * len(duties))
        for duty, (left, right) in zip(duties, figure.subplots(len(duties), 2, squeeze=False), strict=True):
            _envelope(left, duty)
            _winding(right, duty, limit_c)


def _envelope(axes: Axes, duty: Duty) -> None:
    demand, every = duty.demand, 1 + len(duty.demand.t_s) // _MOST_POINTS
    axes.plot(demand.speed_rad_s[::every], demand.asked_nm[::every], ".", markersize=2, color=_GAIT, label="the gait")
    for (words, (speeds_rad_s, torques_nm)), colour in zip(duty.curves.items(), (_COLD, _WARM), strict=False):
        around = np.r_[speeds_rad_s, -speeds_rad_s], np.r_[torques_nm, -torques_nm]
        axes.plot(*around, color=colour, linewidth=1.4, label=f"the most, {words}")
    if duty.heat:
        lasting_nm = duty.heat.continuous_torque_nm
        axes.axhspan(-lasting_nm, lasting_nm, color="#009e73", alpha=0.12, label="the RMS that it can keep up")
    top_nm = (
        1.15 * max(float(np.abs(demand.asked_nm).max()), min(duty.stall_torque_nm, _ROOM**2 * duty.peak_torque_nm))
        or 1.0
    )
    title = f"{duty.joint}: {duty.outside_share:.1%} of the time outside the envelope"
    axes.set(title=title, xlabel="speed, rad/s", ylabel="torque, N·m", ylim=(-top_nm, top_nm))
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.14), ncols=4, frameon=False, markerscale=4, columnspacing=1)


def _winding(axes: Axes, duty: Duty, limit_c: float) -> None:
    if not duty.heat:
        axes.set_axis_off()
        axes.text(0.5, 0.5, "The twin has no thermal terms.", ha="center")
        return
    curve = duty.heat.winding_c
    axes.fill_between(curve["t_s"] / 60, curve["low"], curve["high"], color=_GAIT, alpha=0.2, label="95% interval")
    axes.plot(curve["t_s"] / 60, curve["value"], color=_GAIT, linewidth=1.4, label="the winding")
    axes.axhline(limit_c, color=_LIMIT, linestyle="--", label="its limit")
    axes.set(title=f"{duty.joint}: the winding", xlabel="time, min", ylabel="temperature, °C")
    axes.set_ylim(
        top=min(axes.get_ylim()[1], curve["value"][0] + 2 * (limit_c - curve["value"][0])), bottom=curve["value"][0] - 5
    )
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.14), ncols=3, frameon=False)
