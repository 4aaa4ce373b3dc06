"""The report's pictures, as inline SVG whose colours are the page's own."""

import io
import re
from collections.abc import Callable

from matplotlib.figure import Figure

from acquire.analysis.twin.scores import Curves
from acquire.review.plot import drawing

# matplotlib knows no CSS variables, so each of these colours is swapped for one afterwards.
INK, REAL, TWIN, _GRID, _PAPER = "#000000", "#0072b2", "#d55e00", "#b0b0b0", "#ffffff"
_VARIABLES = {INK: "ink", REAL: "real", TWIN: "twin", _GRID: "soft", _PAPER: "card"}


def inline_svg(draw: Callable[[Figure], None], height_in: float) -> str:
    file = io.BytesIO()
    with drawing(file, "svg") as figure:
        figure.set_size_inches(10, height_in)
        draw(figure)
    svg = file.getvalue().decode()
    svg = re.sub(
        r'<metadata>.*?</metadata>|(?<=<g) id="\w[\w.]*"| xmlns(:\w+)?="[^"]*"',
        "",
        svg[svg.index("<svg") :],
        flags=re.S,
    )
    svg = re.sub(r' d="[^"]*"', lambda path: re.sub(r"(\.\d)\d+|\s+(?=[A-Z])|(?<=[A-Z]) ", r"\1", path[0]), svg)
    for colour, name in _VARIABLES.items():
        svg = svg.replace(f": {colour}", f": var(--{name})")
    return svg


def real_against_twin(curves: Curves) -> str:
    def draw(figure: Figure) -> None:
        angle, error, torque = figure.subplots(3, sharex=True)
        for axes, (real, twin) in ((angle, curves.angle_rad), (torque, curves.torque_nm)):
            axes.plot(*real, color=REAL, label="measured", linewidth=1.6 if axes is angle else 0.7)
            axes.plot(*twin, color=TWIN, label="twin")
        error.plot(curves.error_rad[0], curves.error_rad[1] * 1e3, color=INK, linewidth=0.7)
        angle.set_ylabel("angle from the origin, rad")
        error.set_ylabel("measured − twin, mrad")
        torque.set(ylabel="torque, N·m", xlabel="time, s")
        figure.legend(*angle.get_legend_handles_labels(), loc="outside upper right", ncols=2, frameon=False)

    return inline_svg(draw, 5.6)
