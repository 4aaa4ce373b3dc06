"""What the operator sees from preflight to the last run: briefing, countdown and live view."""

import contextlib
import functools
import os
import select
import threading
from pathlib import Path

import numpy as np
from rich.align import Align
from rich.console import Group, RenderableType
from rich.constrain import Constrain
from rich.live import Live
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from acquire.cli.group_screen import AXES_HEADINGS, axis_row, group_facts, interrupt_words, live_line, others_in_words
from acquire.cli.output import Output, printable
from acquire.cli.pictures import bar, gauge, large_number
from acquire.errors import Finding
from acquire.evidence.figures import limiter_codes, setpoint_rev
from acquire.plan.station import Station
from acquire.plan.stillness import STILL_WITHIN_RAD
from acquire.protocol import modes
from acquire.protocol.frames import WATCHDOG_S
from acquire.safety.limits import envelope_rad
from acquire.safety.tape_checks import run_on_rad
from acquire.session import events

_CUT_THE_POWER = "\aSTOP NOT CONFIRMED: CUT THE POWER."
_LIVE_VIEW_LINES = 8  # That many are wiped when it closes.


def station_title(station: Station, simulated: bool) -> Text:
    title = Text(printable(f"CAN {station.can_id} · {station.name}"), "bold")
    if simulated:
        title.append(" · SIMULATED", "bold cyan")
    if station.frame.assumed:
        title.append(" · ASSUMED FRAME", "bold yellow")
    return title


def facts_panel(title: Text, facts: dict[str, RenderableType]) -> Panel:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="dim", no_wrap=True)
    grid.add_column(overflow="fold")
    for name, value in facts.items():
        grid.add_row(name, printable(value) if isinstance(value, str) else value)
    return Panel(Group(title, grid))


def duration_words(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds < 120 else f"{seconds // 60:.0f} min {seconds % 60:.0f} s"


class RunScreen:
    def __init__(self, output: Output) -> None:
        self._output = output
        self._console = output.console
        self._live: Live | None = None
        self._drawing = threading.Lock()
        self._simulated = False
        self._noticed: set[Finding] = set()
        self._shown: tuple[str, tuple[float, float]] | None = None
        self._tape_row, self._live_lines = 0, _LIVE_VIEW_LINES
        self._ended: set[str] = set()

    def __call__(self, event: events.Event) -> None:
        self._show(event)

    @functools.singledispatchmethod
    def _show(self, event: events.Event) -> None:
        """An event that this screen does not know is none of its business."""

    def close(self) -> None:
        with self._drawing:
            if self._live:
                self._live.stop()
            self._live = None

    def _draw(self, renderable: RenderableType) -> None:
        with self._drawing:
            if self._live is None:
                self._live = Live(
                    console=self._console,
                    auto_refresh=False,
                    transient=True,
                    redirect_stdout=False,
                    redirect_stderr=False,
                )
                self._live.start()
            # An echoed ^C must fit on the last line, or the top one is left behind.
            self._live.update(Constrain(renderable, self._console.width - 3), refresh=True)

    @_show.register
    def _notice(self, event: events.Notice) -> None:
        finding = event.finding
        if finding not in self._noticed:
            self._noticed.add(finding)
            self._output.findings([finding])

    @_show.register
    def _overview(self, event: events.Overview) -> None:
        steps = event.steps
        rows = [(station.can_id, station.name, kind, duration_words(seconds)) for kind, station, seconds in steps]
        self._output.table([">CAN", "station", "kind", ">up to"], rows)
        total = duration_words(sum(seconds for _, _, seconds in steps))
        self._output.say(f"{len(steps)} steps, up to {total} of motion, plus countdowns and cooling.", "bold")

    @_show.register
    def _briefing(self, briefing: events.Briefing) -> None:
        self.close()
        self._simulated = briefing.simulated
        station, gains, tapes = briefing.station, briefing.gains, set(briefing.tapes)
        paths = [(float(path.min()), float(path.max())) for path in (tape.path_rad() for tape in tapes)]
        peak_rad_s = max(tape.peak_speed_rad_s for tape in tapes)
        kp_nm_rad = gains.kp_nm_rad * max(tape.kp_scale.max() for tape in tapes)
        kd_nm_s_rad = gains.kd_nm_s_rad * max(tape.kd_scale.max() for tape in tapes)
        clearance = ""
        if station.limits.clearance_rad:
            used_rad = max(run_on_rad(tape, station).max() for tape in tapes)
            clearance = f"; that uses {used_rad:.3f} of the {station.limits.clearance_rad:g} rad of clearance"
        count, total = len(briefing.tapes), duration_words(sum(tape.duration_s for tape in briefing.tapes))
        may_end_early = any(span.until != "end" for tape in tapes for span in tape.spans)
        start = "where it stands"
        if abs(briefing.off_origin_rad) > STILL_WITHIN_RAD:
            start = f"its origin, to which it first RETURNS by {-briefing.off_origin_rad:+.3f} rad"
        facts: dict[str, RenderableType] = {
            "Plan": f"{briefing.kind}: {count} run{'s' if count > 1 else ''}, "
            f"{'up to ' if may_end_early else ''}{total} "
            f"at {briefing.tapes[0].rate_hz} Hz",
            "Travel": f"{min(paths)[0]:+.3f} to {max(high for _, high in paths):+.3f} rad from {start}"
            + (", until it TOUCHES THE STOP" if any(tape.seeks_contact for tape in tapes) else "")
            + (", and it will be LET GO to swing" if any(tape.kp_scale.min() == 0 for tape in tapes) else ""),
            "Peak speed": f"{peak_rad_s:.2f} rad/s; the limit is {station.limits.max_speed_rad_s:g}",
            "Torque cap": f"{max(tape.cap_nm.max() for tape in tapes):g} N·m",
            "Gains": f"kp {kp_nm_rad:.4g} N·m/rad, kd {kd_nm_s_rad:.4g} N·m·s/rad",
            "If the host dies": f"it runs on for {peak_rad_s * WATCHDOG_S:.3f} rad, and is not held{clearance}",
            "Ctrl-C": interrupt_words(briefing),
            "Board": briefing.serial,
            "Evidence": str(briefing.folder),
        }
        facts |= dict(briefing.outline or {}) | group_facts(briefing)
        self._output.show(facts_panel(station_title(station, briefing.simulated), facts))
        if briefing.partners:
            self._output.table(AXES_HEADINGS, [axis_row(each) for each in (briefing, *briefing.partners)])

    @_show.register
    def _countdown(self, event: events.Countdown) -> None:
        station, seconds_left = event.station, event.seconds_left
        with_others = others_in_words(event.others)
        if not seconds_left:
            self.close()
        elif station is None:
            self._output.say(f"Recording in {seconds_left}")
        elif not self._console.is_terminal:
            self._output.say(f"CAN {station.can_id} moves in {seconds_left}{with_others and '. '}{with_others}")
        else:
            digits = Text(large_number(seconds_left, ascii_only=self._console.options.ascii_only), "bold yellow")
            title, others = station_title(station, self._simulated), Text(with_others, "bold yellow")
            body = Group(Align.center(digits), *([Align.center(others)] if others else []))
            self._draw(Panel(body, title=title, subtitle="STAND CLEAR · Ctrl-C cancels", border_style="yellow"))

    @_show.register
    def _cooling(self, event: events.Cooling) -> None:
        words = f"CAN {event.station.can_id} is cooling to {event.until_c:g} °C"
        if self._console.is_terminal:
            self._draw(Text(f"{words}. {event.state}"))
        else:
            self(events.Notice(Finding("cooling", f"{words}.", level="warn")))

    @_show.register
    def _progress(self, progress: events.Progress) -> None:
        rows = progress.rows[progress.rows["replied"] & (progress.rows["cmd_mode"] == modes.POSITION)]
        if not self._console.is_terminal or not len(rows) or progress.name in self._ended:
            return
        station, tape, row = progress.station, progress.tape, rows[-1]
        if not self._shown or self._shown[0] != progress.name:
            self._shown, self._tape_row = (progress.name, envelope_rad(station, tape)), 0
        low_rad, high_rad = self._shown[1]
        rad_per_rev, output_nm = station.conversion.rad_per_rev, station.conversion.output_nm_per_board_nm
        position_rad = (row["position_rev"] - progress.origin_rev) * rad_per_rev
        command_rad = (setpoint_rev(rows)[-1] - progress.origin_rev) * rad_per_rev
        torque_nm, cap_nm = row["torque_nm"] * output_nm, row["cmd_max_torque_nm"] * output_nm
        codes = np.unique(limiter_codes(rows))
        limiting = ", ".join(modes.LIMITER_NAMES.get(int(code), str(code)) for code in codes)
        width = max(10, min(40, self._console.width - 57))
        self._tape_row = max(row["tape_row"], self._tape_row)
        label = tape.spans[row["segment"]].label if row["segment"] >= 0 else "easing"
        marks = [
            ((value - low_rad) / (high_rad - low_rad), mark, style)
            for value, mark, style in ((command_rad, "|", "cyan"), (position_rad, "O", "bold"))
        ]
        facts: dict[str, RenderableType] = {
            "Progress": bar(self._tape_row / len(tape), width, "green")
            + f" {self._tape_row / tape.rate_hz:.1f} of {tape.duration_s:.1f} s, {label}",
            "Position": gauge(marks, width) + f" {position_rad:+.3f} rad, command {command_rad:+.3f}",
            "Torque": bar(abs(torque_nm) / cap_nm, width, "red" if limiting else "green")
            + f" {torque_nm:+.3f} N·m, cap {cap_nm:.3g}",
            "Limiting": Text(limiting, "bold red") if limiting else "none",
            "Board": f"{row['voltage_v']:.1f} V, {row['temperature_c']:.0f} °C",
        }
        facts |= {f"CAN {each.station.can_id}": live_line(each) for each in progress.partners}
        self._live_lines = _LIVE_VIEW_LINES + len(progress.partners)
        self._draw(facts_panel(station_title(station, self._simulated) + f" · {progress.name}", facts))

    @_show.register
    def _run_ended(self, event: events.RunEnded) -> None:
        from acquire.cli.summary import show_run

        self.end_run(event.json_path)
        show_run(self._output, event.json_path)

    def end_run(self, json_path: Path) -> None:
        self._ended.add(json_path.stem)
        self.close()

    @_show.register
    def _recording(self, event: events.RecordingProgress) -> None:
        name, request, stamps = event.name, event.request, event.stamps
        ends = f"of {request.duration_s:g} s" if request.duration_s else "so far; Ctrl-C ends it"
        if not self._console.is_terminal:
            words = f"Recording {name}{'' if request.duration_s else ' until Ctrl-C'}."
            self(events.Notice(Finding("camera", words, level="ok")))
        elif len(stamps):
            taken_s = stamps["arrival_wall"][-1] - stamps["arrival_wall"][0]
            facts: dict[str, RenderableType] = {
                "Time": f"{taken_s:.1f} s {ends}",
                "Frames": f"{len(stamps)} of {request.width}×{request.height} at {request.fps} a second",
                "Dropped": str(np.maximum(np.diff(stamps["frame_number"]) - 1, 0).sum()),
                "Size": f"{len(stamps) * request.frame_bytes / 1e6:.0f} MB",
            }
            self._draw(facts_panel(Text(f"Recording {name}", "bold"), facts))

    @_show.register
    def _recording_ended(self, event: events.RecordingEnded) -> None:
        from acquire.cli.summary import show_recording

        self.close()
        show_recording(self._output, event.json_path)

    @_show.register
    def _sealing(self, event: events.Sealing) -> None:
        if self._console.is_terminal:
            self._draw(Text(f"Finishing {event.npz_path}…", "dim"))

    @_show.register
    def _orphaned(self, event: events.Orphaned) -> None:
        state = "STOP was confirmed." if event.stop_confirmed else _CUT_THE_POWER
        show_cursor = "\x1b[?25h" if os.isatty(2) else ""
        _write_stderr(f"{show_cursor}\nacquire was killed. {state} Evidence: {event.json_path}\n")

    @_show.register
    def _unconfirmed(self, event: events.StopUnconfirmed) -> None:
        _write_stderr(f"\n{_CUT_THE_POWER}\n" + ("\n" * self._live_lines if self._live else ""))


def _write_stderr(text: str) -> None:
    """A frozen terminal must not keep this process, and so the bus, alive."""
    with contextlib.suppress(OSError):
        if select.select([], [2], [], 1.0)[1]:
            os.write(2, text.encode(errors="replace"))
