"""What the operator is shown of the other boards: those in the same run, and those that someone else has energised."""

from rich.text import Text

from acquire.cli.output import printable
from acquire.evidence.figures import limiter_codes
from acquire.plan.stillness import STILL_WITHIN_RAD
from acquire.protocol import modes
from acquire.protocol.frames import WATCHDOG_S
from acquire.session.events import Briefing, Lineup, Progress

AXES_HEADINGS = [">CAN", "travel, rad", ">rad/s", ">cap, N·m", ">kp", ">run-on, rad", "station"]
_ON_INTERRUPT = {
    "lower": "lowers {} to the origin, then stops",
    "sink": "lets {} sink under damping, then stops",
    "stop": "stops {} at once, and leaves it limp",
}


def interrupt_words(briefing: Briefing) -> str:
    axes = [briefing, *briefing.partners]
    if any(axis.station.on_interrupt != "stop" and not axis.is_held for axis in axes):
        axes = [axis for axis in axes if not axis.is_held]  # Those hold on meanwhile.
    ids_by_way: dict[str, list[str]] = {}
    for axis in axes:
        ids_by_way.setdefault(axis.station.on_interrupt or "stop", []).append(str(axis.station.can_id))
    parts = [
        _ON_INTERRUPT[way].format(f"CAN {', '.join(ids)}" if len(ids_by_way) > 1 else "it")
        for way, ids in ids_by_way.items()
    ]
    return "; ".join(parts + ["twice stops at once"] * (list(ids_by_way) != ["stop"]))


def group_facts(briefing: Briefing) -> dict[str, Text]:
    facts = {}
    if briefing.partners:
        for words, is_held in (("Also MOVING", False), ("Held", True)):
            if ids := [str(each.station.can_id) for each in briefing.partners if each.is_held == is_held]:
                facts[words] = Text(f"CAN {', '.join(ids)}", "bold")
        count = 1 + len(briefing.partners)
        facts["Link"] = Text(f"serves {count} axes at up to {briefing.highest_rate_hz} Hz. What ends one ends all")
    if briefing.energised:
        boards = (f"CAN {each['can_id']} is in {modes.describe_mode(each['mode'])}" for each in briefing.energised)
        facts["ENERGISED"] = Text(f"{'; '.join(boards)}. This run neither guards nor stops that", "bold yellow")
    return facts


def others_in_words(others: Lineup) -> str:
    named = zip(("ALSO MOVING", "Held"), others.ids, strict=True)
    return ". ".join(f"{words}: CAN {', '.join(map(str, can_ids))}" for words, can_ids in named if can_ids)


def axis_row(axis: Briefing) -> list[object]:
    tapes = set(axis.tapes)
    paths_rad, peak_rad_s = [tape.path_rad() for tape in tapes], max(tape.peak_speed_rad_s for tape in tapes)
    travel = f"{min(path.min() for path in paths_rad):+.3f} to {max(path.max() for path in paths_rad):+.3f}"
    warnings = {
        "TOUCHES THE STOP": any(tape.seeks_contact for tape in tapes),
        "is LET GO": any(tape.kp_scale.min() == 0 for tape in tapes),
        f"first RETURNS by {-axis.off_origin_rad:+.3f} rad": abs(axis.off_origin_rad) > STILL_WITHIN_RAD,
        "ASSUMED FRAME": axis.station.frame.assumed,
    }
    return [
        axis.station.can_id,
        "held" if axis.is_held else travel,
        f"{peak_rad_s:.2f}",
        f"{max(tape.cap_nm.max() for tape in tapes):g}",
        f"{axis.gains.kp_nm_rad * max(tape.kp_scale.max() for tape in tapes):.4g}",
        f"{peak_rad_s * WATCHDOG_S:.3f}",
        ", ".join([axis.station.name, *(words for words, applies in warnings.items() if applies)]),
    ]


def live_line(progress: Progress) -> Text:
    rows, conversion = progress.rows[progress.rows["replied"]], progress.station.conversion
    if not len(rows):
        return Text("no reply", "bold red")
    row = rows[-1]
    position_rad = (row["position_rev"] - progress.origin_rev) * conversion.rad_per_rev
    torque_nm, is_limited = row["torque_nm"] * conversion.output_nm_per_board_nm, len(limiter_codes(rows)) > 0
    words = f"{position_rad:+.3f} rad, {torque_nm:+.3f} N·m, {row['temperature_c']:.0f} °C  {progress.station.name}"
    return Text(printable(words + (", LIMITING" if is_limited else "")), "bold red" if is_limited else "", no_wrap=True)
