"""What is said about a run once it has ended, to a person and to a script."""

from pathlib import Path
from typing import Any

import numpy as np
from rich.text import Text

from acquire.cli.output import Output, printable
from acquire.cli.pictures import small_plot
from acquire.errors import BadInput
from acquire.evidence.advice import advice
from acquire.evidence.figures import setpoint_rev
from acquire.evidence.files import RunFiles
from acquire.evidence.record import HOLDING, IMPORTED, Record, marks, read_record
from acquire.evidence.verdict import USABLE, Verdict, judge
from acquire.plan.station import Conversion
from acquire.protocol import modes

_MOST_POINTS = 20_000


def run_entry(json_path: Path) -> dict[str, Any]:
    try:
        record, damage = read_record(json_path), []
    except BadInput as error:
        record, damage = {}, [str(error)]
    return describe(json_path, record, judge(record, damage))


def describe(json_path: Path, record: Record, verdict: Verdict) -> dict[str, Any]:
    """One member of `runs` in --json. Every key is always there, and null where it is unknown."""
    timing = record.get("timing", {})
    camera = record["camera"] if record.get("type") == "run" else None
    copied = ("type", "kind", "can_id", "status", "abort", "simulated", "stop_confirmed", "started", "note", "group_id")
    own = ("motor", "role", "source", "assumptions", "left_out") if record.get("type") == IMPORTED else ()
    return {
        "name": json_path.stem,
        "json": json_path,
        **{key: record.get(key) for key in (*copied, *own)},
        "tape_sha256": record.get("tape", {}).get("sha256"),
        "assumed_frame": record.get("station", {}).get("frame", {}).get("assumed"),
        "camera": camera and json_path.with_name(camera),
        "duration_s": timing.get("duration_s"),
        "achieved_rate_hz": timing.get("achieved_rate_hz"),
        "tracking_error_rad": record.get("tracking", {}).get("error_rms_rad"),
        "verdict": verdict.name,
        "verdict_figure": verdict.figure,
        "advice": advice(record, verdict.name) or None,
    }


def _show_verdict(output: Output, files: RunFiles, record: Record) -> None:
    verdict = judge(record)
    style = "bold green" if verdict.name == USABLE else "bold red"
    why = "" if verdict.name == USABLE else f"  {printable(verdict.figure)}"
    head = Text.assemble((files.name, "bold"), "  ", (verdict.name.upper(), style), why)
    output.console.print(head.append(f"  {marks(record)}", "cyan"), soft_wrap=True)
    if words := advice(record, verdict.name):
        output.say(f"  {words}", "yellow")


def show_recording(output: Output, json_path: Path) -> None:
    record, files = read_record(json_path), RunFiles.beside(json_path)
    _show_verdict(output, files, record | {"npz_sha256": "about to be sealed"})
    timing = record["timing"]
    rate = f"{timing['achieved_rate_hz'] or 0:.1f} of {record['stream']['fps']} a second"
    dropped = f"{timing['dropped_frames']} dropped"
    output.say(f"  {timing['frames']} frames, {rate}, {dropped}", ("yellow" if timing["dropped_frames"] else ""))
    if timing["doubtful_stamps"]:
        output.say(f"  the camera's clock jumped: {timing['doubtful_stamps']} frames have a doubtful time", "yellow")
    output.say(f"  {files.json}, .npz", "dim")


def show_run(output: Output, json_path: Path) -> None:
    record, files = read_record(json_path), RunFiles.beside(json_path)
    if record["type"] == "recording":
        show_recording(output, json_path)
        return
    _show_verdict(output, files, record)
    if "timing" not in record:
        return
    if record.get("purpose") == HOLDING:
        if (most_rad := record["tracking"]["error_max_rad"]) is not None:
            output.say(f"  held within {most_rad * 1e3:.1f} mrad of its origin")
        return
    timing, tracking = record["timing"], record["tracking"]
    if tracking["error_rms_rad"] is not None:
        rms_mrad, max_mrad = tracking["error_rms_rad"] * 1e3, tracking["error_max_rad"] * 1e3
        output.say(f"  tracking error {rms_mrad:.1f} mrad RMS, {max_mrad:.1f} at most")
    if timing["achieved_rate_hz"]:
        missed = f"{timing['ticks_missed']} ticks and {timing['replies_missed']} replies missed"
        output.say(f"  {timing['achieved_rate_hz']:.1f} of {record['rate_hz']} Hz, {missed}")
    for code, count in record["limiter_counts"].items():
        output.say(f"  {modes.describe_code(int(code))} in {count} samples", "yellow")
    if output.console.encoding.startswith("utf"):
        _show_plot(output, files, record)
    output.say(f"  {files.json}, .npz, .tape.csv", "dim")


def _show_plot(output: Output, files: RunFiles, record: Record) -> None:
    every = max(1, record["rows"] // _MOST_POINTS)
    names = ("t_s", "position_rev", "cmd_position_rev", "control_position_rev", "cmd_mode")
    with np.load(files.npz) as npz:
        rows = {name: npz[name][::every].copy() for name in names}
    rad_per_rev = Conversion(record["station"]["frame"]["output_per_board"]).rad_per_rev
    command_rad, position_rad = (
        (rev - record["origin_rev"]) * rad_per_rev for rev in (setpoint_rev(rows), rows["position_rev"])
    )
    width = max(10, min(64, output.console.width - 16))
    output.show(small_plot(rows["t_s"], [(command_rad, "cyan"), (position_rad, "green")], width))
