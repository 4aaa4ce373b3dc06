"""One page with no script and no link out, so that it can be mailed and kept."""

import math
import re
from collections.abc import Sequence
from importlib import metadata
from typing import Any

import jinja2

from acquire.analysis.card import TWIN_GRADE, Card
from acquire.analysis.report.charts import real_against_twin
from acquire.analysis.split import role_of
from acquire.analysis.terms import Term
from acquire.analysis.twin.ladder import FULL, Model
from acquire.analysis.twin.scores import Score
from acquire.analysis.workers import in_parallel
from acquire.review.ledger import Entry, Stray

NOTHING = "—"


def figure(value: float | None, factor: float = 1.0, digits: int = 3) -> str:
    if value is None or isinstance(value, jinja2.Undefined):
        return NOTHING
    if math.isinf(value):
        return "blew up"
    value *= factor
    if not 1e-5 <= abs(value) < 1e6:
        return f"{value:.{digits - 1}e}".replace("-", "−") if value else "0"
    return f"{value:.{max(0, digits - 1 - math.floor(math.log10(abs(value))))}f}".replace("-", "−")


def change(value: float, factor: float) -> str:
    return f"{round(value * factor, 2) + 0.0:+.2f}".replace("-", "−") if math.isfinite(value) else NOTHING


def digits_for(term: Term) -> int:
    """Enough to show the width of its interval."""
    if not term.value or term.low is None or term.high is None or term.high <= term.low:
        return 3
    return min(6, max(3, 2 + math.floor(math.log10(abs(term.value)) - math.log10(term.high - term.low))))


def held_out_tests(card: Card) -> dict[str, list[Entry]]:
    """The runs of each tape, called after the first of them."""
    by_tape: dict[str, list[Entry]] = {}
    for entry in card.held_out:
        by_tape.setdefault(entry.record["tape"]["sha256"], []).append(entry)
    tests: dict[str, list[Entry]] = {}
    for sha256, entries in by_tape.items():
        record = entries[0].record
        name = record["options"].get("tape") or re.sub(r"^(\d+_)?can\d+_|_r\d+$", "", record["name"])
        tests[f"{name} {sha256[:6]}" if name in tests else name] = entries
    return tests


def ranked(card: Card) -> list[tuple[Model, Score | None]]:
    scored = [(model, card.medians[model.name]) for model in card.models.values() if model.group != "ablation"]
    return sorted(scored, key=lambda pair: (not pair[1], pair[1].angle_rad.rms if pair[1] else 0.0))


def bar_end_rad(card: Card, scores: Sequence[Score | None]) -> float:
    """What a full bar stands for: room for the longest, and for the gate."""
    lengths = [score.angle_rad.rms for score in scores if score and math.isfinite(score.angle_rad.rms)]
    return 1.05 * max(*lengths, TWIN_GRADE * (card.floor.floor_mrad or 0.0) / 1e3, 1e-9)


def report_html(cards: Sequence[Card], split: dict[str, Any], strays: Sequence[Stray]) -> str:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    pages.filters |= {"figure": figure, "change": change}
    curves = {label: each for card in cards for label, each in card.curves.items()}
    return pages.get_template("report.html").render(
        cards=cards,
        charts=dict(zip(curves, in_parallel(real_against_twin, list(curves.values())), strict=True)),
        split=split,
        strays=strays,
        version=metadata.version("moteus-acquire"),
        FULL=FULL,
        TWIN_GRADE=TWIN_GRADE,
        **{helper.__name__: helper for helper in (digits_for, held_out_tests, ranked, bar_end_rad, role_of)},
    )
