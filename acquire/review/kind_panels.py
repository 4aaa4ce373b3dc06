"""The panels that show what a kind of run was made to measure."""

from collections.abc import Callable, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter
from numpy.typing import NDArray

from acquire.evidence.run import Run, segment_rows
from acquire.plan.tape import Floats
from acquire.review.response import frequency_response

ANGLE, TORQUE = "angle from the origin, rad", "torque, N·m"
_SETTLING_S = 0.5
_MOST_DOTS = 400  # For each segment.


def _torque_against_speed(panels: Sequence[Axes], run: Run, colour: str) -> None:
    plateaus = _settled_plateaus(run)
    titles = "Plateaus, as measured", "With gravity or a cable's pull taken out"
    for panel, title, torque_nm in zip(panels, titles, (run.torque_nm, friction_nm(run)), strict=True):
        panel.set(title=title, xlabel="speed, rad/s", ylabel=TORQUE)
        if torque_nm is None:
            panel.text(0.5, 0.5, "That takes motion both ways.", ha="center", transform=panel.transAxes)
            continue
        for rows in plateaus:
            shown = rows[:: 1 + len(rows) // _MOST_DOTS]
            panel.plot(run.velocity_rad_s[shown], torque_nm[shown], ".", color=colour, markersize=2, alpha=0.2)
            means = run.velocity_rad_s[rows].mean(), torque_nm[rows].mean()
            panel.plot(*means, "o", color=colour, markeredgecolor="black", zorder=3)


def _settled_plateaus(run: Run) -> list[NDArray[np.intp]]:
    settled = (rows[run.t_s[rows] >= run.t_s[rows[0]] + _SETTLING_S] for rows in segment_rows(run, "plateau").values())
    return [rows for rows in settled if len(rows)]


def friction_nm(run: Run) -> Floats | None:
    """A friction run's torque, less the load that goes with the angle. Friction is the part that turns with the way."""
    rows = np.concatenate([np.zeros(0, np.intp), *_settled_plateaus(run)])
    speed_rad_s = run.cmd_velocity_rad_s[rows]
    if not (speed_rad_s > 0).any() or not (speed_rad_s < 0).any():
        return None
    sizes_rad_s = np.abs(speed_rad_s).round(3)
    by_speed = np.sign(speed_rad_s)[:, None] * (sizes_rad_s[:, None] == np.unique(sizes_rad_s))
    load = np.column_stack([np.ones(len(run.t_s)), np.sin(run.position_rad), np.cos(run.position_rad)])
    amounts_nm = np.linalg.lstsq(np.hstack([load[rows], by_speed]), run.torque_nm[rows])[0]
    found_nm: Floats = run.torque_nm - load @ amounts_nm[:3]
    return found_nm


def _torque_against_angle(panels: Sequence[Axes], run: Run, colour: str) -> None:
    for rows in segment_rows(run, "sweep").values():
        size = max(1, len(rows) // 150)
        angle_rad, torque_nm = (
            values[rows[: len(rows) // size * size]].reshape(-1, size).mean(axis=1)
            for values in (run.position_rad - run.origin_rad, run.torque_nm)
        )
        panels[0].plot(angle_rad, torque_nm, "-" if angle_rad[-1] > angle_rad[0] else ":", color=colour)
    panels[0].set(title="Sweeps up (solid) and down (dotted)", xlabel=ANGLE, ylabel=TORQUE)


def _pressing(panels: Sequence[Axes], run: Run, colour: str) -> None:
    for panel, prefix, title in zip(panels, ("", "press"), ("Every touch", "While pressing"), strict=True):
        for rows in segment_rows(run, prefix).values():
            rows = rows[:: 1 + len(rows) // _MOST_DOTS]
            angle_rad = run.position_rad[rows] - run.origin_rad
            panel.plot(angle_rad, run.torque_nm[rows], ".", color=colour, markersize=2, alpha=0.4)
        panel.set(title=title, xlabel=ANGLE, ylabel=TORQUE)
        panel.locator_params("x", nbins=5)


def _bode(panels: Sequence[Axes], run: Run, colour: str) -> None:
    response = frequency_response(run)
    for panel, values, label in zip(panels, response[1:], ("gain, dB", "phase, degrees"), strict=True):
        panel.plot(response.freq_hz, values, ".-", color=colour)
        panel.set(xlabel="frequency, Hz", ylabel=label)
        if len(response.freq_hz) > 5:
            panel.set_xscale("log")
            panel.xaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), minor_formatter=NullFormatter())
            panel.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    panels[0].set_title("From command to motion")


# By kind: how many panels, and what draws one run into them.
KIND_PANELS: dict[str, tuple[int, Callable[[Sequence[Axes], Run, str], None]]] = {
    "friction": (2, _torque_against_speed),
    "gravity": (1, _torque_against_angle),
    "hardstop": (2, _pressing),
    "chirp": (2, _bode),
}
