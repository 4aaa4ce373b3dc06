"""For each run, a name that says what it did."""

import re
from collections.abc import Mapping, Sequence
from pathlib import PurePath
from typing import Any

from acquire.evidence.record import Record
from acquire.review.ledger import Entry

_FRACTIONS = {0.25: "¼", 0.5: "½", 0.75: "¾"}


def run_names(entries: Sequence[Entry]) -> dict[str, str]:
    """Repeats share a name. Other tapes that would have the same one are numbered."""
    names: dict[str, str] = {}
    tapes: dict[str, list[str]] = {}
    for entry in entries:
        name = entry.record["source"]["file"] if entry.is_imported else _described(entry.record)
        known, tape = tapes.setdefault(name, []), entry.record.get("tape", {}).get("sha256", entry.label)
        if tape not in known:
            known.append(tape)
        names[entry.label] = f"{name} ({number + 1})" if (number := known.index(tape)) else name
    return names


def _described(record: Record) -> str:
    options = record["options"]
    words = [" ".join(filter(None, [record["kind"], _what_was_played(record)]))]
    if record["kind"] == "multisine":
        words += [f"{options['speed_share']:.0%} speed"] if options["speed_share"] != 1 else []
        words += ["with rests"] if options["rests"] else []
    if record["kind"] == "chirp" and options.get("sweep") == "linear":
        words.append("linear")
    if options.get("amplitude_rad"):
        words.append(f"{options['amplitude_rad']:g} rad")
    return ", ".join([*words, *_gains(options)])


def _what_was_played(record: Record) -> str | None:
    options = record["options"]
    match record["kind"]:
        case "sine":
            return f"{options['freq_hz']:g} Hz"
        case "chirp" if options["f1_hz"]:
            return f"{options['f0_hz']:g} to {options['f1_hz']:g} Hz"
        case "chirp":
            return f"from {options['f0_hz']:g} Hz"
        case "multisine":
            return f"seed {options['seed']}"
        case "tape" if options["file"]:
            return PurePath(options["file"]).name
        case "tape":
            speeds = re.findall(r"_(slow|medium|fast)", record["name"])
            return options["tape"] or options["speed"] or next(reversed(speeds), None)
    return None


def _gains(options: Mapping[str, Any]) -> list[str]:
    kp, kd = options.get("kp_scale", 1), options.get("kd_scale", 1)
    scales = {"gains": kp} if kp == kd else {"kp": kp, "kd": kd}
    return [f"{_FRACTIONS.get(scale, f'{scale:g}×')} {name}" for name, scale in scales.items() if scale != 1]
