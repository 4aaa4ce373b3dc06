"""The panels that show what a kind of run was made to measure."""

from collections.abc import Callable, Sequence

from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from acquire.evidence.run import Run, segment_rows
from acquire.review.response import frequency_response

ANGLE, TORQUE = "angle from the origin, rad", "torque, N·m"
_SETTLING_S = 0.5
_MOST_DOTS = 400  # For each segment.


def _torque_against_speed(panels: Sequence[Axes], run: Run, colour: str) -> None:
    for rows in segment_rows(run, "plateau").values():
        rows = rows[run.t_s[rows] >= run.t_s[rows[0]] + _SETTLING_S]
        if len(rows):
            speed_rad_s, torque_nm = run.velocity_rad_s[rows], run.torque_nm[rows]
            every = 1 + len(rows) // _MOST_DOTS
            panels[0].plot(speed_rad_s[::every], torque_nm[::every], ".", color=colour, markersize=2, alpha=0.2)
            panels[0].plot(speed_rad_s.mean(), torque_nm.mean(), "o", color=colour, markeredgecolor="black", zorder=3)
    panels[0].set(title="Plateaus: samples and means", xlabel="speed, rad/s", ylabel=TORQUE)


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
    "friction": (1, _torque_against_speed),
    "gravity": (1, _torque_against_angle),
    "hardstop": (2, _pressing),
    "chirp": (2, _bode),
}
