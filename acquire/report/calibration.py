"""The report of a whole robot's calibration: one page, with no scripts."""

import base64
import io
import math

import numpy as np

from acquire.calibrate.calibrating import Replays
from acquire.calibrate.result import Calibration
from acquire.report.page import templates
from acquire.review.plot import drawing

_COLOURS = {"drawn": "#8a8a8a", "corrected": "#c75000"}
_REAL = "#0068a5"
_SHOWN_S, _MOST_POINTS = 5.0, 600


def calibration_html(found: Calibration, replays: Replays) -> bytes:
    curves = [_curves(replays, joint) for joint in range(len(found.joints))]
    page = templates().get_template("calibration.html").render(found=found, curves=curves, hypot=math.hypot)
    return page.encode(errors="replace")


def _curves(replays: Replays, joint: int) -> str:
    """The stretch in which the corrected model does worst, as an SVG in base64."""
    squares = [np.nan_to_num(replay.misses_rad[:, joint]) ** 2 for replay in replays["corrected"]]
    piece = int(np.argmax(list(map(np.mean, squares))))
    t_s, real_rad, _ = replays["corrected"][piece]
    count = min(len(t_s), round(_SHOWN_S / (t_s[1] - t_s[0])))
    sums = np.cumsum(np.r_[0.0, squares[piece]])
    first = int(np.argmax(sums[count:] - sums[:-count]))
    rows, file = slice(first, first + count, 1 + count // _MOST_POINTS), io.BytesIO()
    with drawing(file, "svg") as figure:
        figure.set_size_inches(6.4, 3.4)
        angles, misses = figure.subplots(2, sharex=True)
        angles.plot(t_s[rows], real_rad[rows, joint], color=_REAL, linewidth=2.2, label="logged")
        for name, colour in _COLOURS.items():
            replay = replays[name][piece]
            angles.plot(t_s[rows], replay.model_rad[rows, joint], color=colour, linewidth=0.9, label=name)
            misses.plot(t_s[rows], 1e3 * replay.misses_rad[rows, joint], color=colour, linewidth=0.9)
        angles.set(ylabel="angle, rad")
        misses.set(xlabel="time, s", ylabel="error, mrad")
        figure.legend(loc="outside upper center", ncols=3, frameon=False)
    return base64.b64encode(file.getvalue()).decode()
