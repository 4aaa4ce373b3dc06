"""Draw docs/kinds.svg and docs/countdown.png from the program itself: python -m tests.support.pictures"""

import contextlib
import io
import tempfile
from types import SimpleNamespace

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from rich.console import Console
from rich.terminal_theme import MONOKAI

from acquire.bench.api import run_kind
from acquire.bench.steps import build_step, find_kind
from acquire.cli.screen import RunScreen
from acquire.session import events
from tests.support import DOCS
from tests.support.bench import station
from tests.support.browser import chromium

SHOWN = [
    ("tape", 14, {"speed": "medium"}),
    ("sine", 14, {}),
    ("multisine", 14, {"rests": 2}),
    ("chirp", 14, {}),
    ("friction", 14, {}),
    ("gravity", 21, {}),
    ("swing", 21, {"wait_s": 6}),
    ("hardstop", 1, {"touches": 2}),
    ("staircase", 14, {}),
    ("lunge", 14, {"duration_s": 3}),
    ("policy", 14, {}),
    ("heat", 14, {"heat_s": 6, "cool_s": 6}),
]


def draw(axes, kind, can_id, options):
    (tape,) = build_step(find_kind(kind), station(can_id), {"can_id": can_id} | options).runs.values()
    t_s, path_rad = np.arange(len(tape)) / tape.rate_hz, np.where(tape.kp_scale > 0, tape.path_rad(), np.nan)
    for index, span in enumerate(tape.spans):
        if tape.needs_easing(index):  # It is bridged at run time, and is no step.
            path_rad[span.start] = np.nan
        if span.until in ("contact", "still") or span.label.endswith("step 1"):
            words = "press" if span.until == "end" else f"until {span.until}"
            axes.annotate(
                words,
                (t_s[span.start], 0.15 if span.until == "end" else 0.75),
                xycoords=("data", "axes fraction"),
                size=8,
                color="0.35",
            )
    axes.plot(t_s, path_rad, linewidth=1)
    flags = "".join(f" --{name.replace('_', '-')} {value}" for name, value in options.items())
    axes.set_title(f"{kind} --can-id {can_id}{flags}", loc="left", size=9, family="monospace")
    axes.set(xlabel="time, s", ylabel="command, rad")


def draw_countdown():
    console, told = Console(file=io.StringIO(), record=True, force_terminal=True, width=84), []
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        run_kind("tape", {"can_id": 14, "dry_run": True, "fast": True, "out": "evidence"}, told.append)
    screen = RunScreen(SimpleNamespace(console=console, show=console.print))
    screen._draw = console.print
    screen(next(each for each in told if isinstance(each, events.Briefing)))
    screen(next(each for each in told if isinstance(each, events.Countdown) and each.seconds_left == 3))
    with chromium() as browser:
        page = browser.new_page()
        page.set_content(console.export_html(theme=MONOKAI))
        page.add_style_tag(
            content="pre {display: inline-block; padding: 1em; font: 14px/1.15 monospace} code {font: inherit}"
        )
        page.locator("pre").screenshot(path=DOCS / "countdown.png")


if __name__ == "__main__":
    draw_countdown()
    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "kinds", "font.size": 8})
    figure = Figure(figsize=(10, 8.5), layout="constrained")
    for axes, shown in zip(figure.subplots(4, 3).flat, SHOWN, strict=True):
        draw(axes, *shown)
    figure.savefig(DOCS / "kinds.svg", metadata={"Date": None})
