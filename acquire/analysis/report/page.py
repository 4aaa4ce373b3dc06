"""One page with no script and no link out, so that it can be mailed and kept."""

import functools
import math
from collections.abc import Sequence
from importlib import metadata
from typing import Any

import jinja2

from acquire.analysis.camera.terms import frame_words
from acquire.analysis.card import Card
from acquire.analysis.classes import in_words
from acquire.analysis.imported_card import ImportedCard
from acquire.analysis.report.charts import draw_tag, draw_twin, inline_svg
from acquire.analysis.report.wording import against_words, change, figure, figures_of, range_words, remark
from acquire.analysis.split import role_of
from acquire.analysis.twin.ladder import FULL, Model
from acquire.analysis.twin.scores import Score
from acquire.analysis.verdict import TWIN_GRADE
from acquire.analysis.workers import in_parallel
from acquire.review.ledger import Stray


def held_out_tests(card: Card) -> dict[str, list[str]]:
    """Each called after its class and its first run."""
    return {f"{in_words(test.in_class)}: {test.runs[0]}": test.runs for test in card.tests}


def ranked(card: Card) -> list[tuple[Model, Score | None]]:
    scored = [
        (model, card.scoring.medians[model.name]) for model in card.scoring.models.values() if model.group != "ablation"
    ]
    return sorted(scored, key=lambda pair: (not pair[1], pair[1].angle_rad.rms if pair[1] else 0.0))


def bar_end_rad(card: Card, scores: Sequence[Score | None]) -> float:
    """What a full bar stands for: room for the longest, and for the gate."""
    lengths = [score.angle_rad.rms for score in scores if score and math.isfinite(score.angle_rad.rms)]
    return 1.05 * max(*lengths, TWIN_GRADE * (card.scoring.floor.floor_mrad or 0.0) / 1e3, 1e-9)


def tag_chart(card: Card) -> str:
    return inline_svg(functools.partial(draw_tag, *card.mounts[0].best)) if card.mounts else ""


def report_html(
    cards: Sequence[Card],
    headlines: Sequence[dict[str, Any]],
    imported: Sequence[ImportedCard],
    split: dict[str, Any],
    strays: Sequence[Stray],
) -> str:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    pages.filters |= {"figure": figure, "change": change, "class_name": in_words}
    curves = {label: each for card in cards for label, each in card.scoring.curves.items()}
    charts = in_parallel(lambda each: inline_svg(functools.partial(draw_twin, each)), list(curves.values()))
    return pages.get_template("report.html").render(
        cards=cards,
        headlines=headlines,
        imported=imported,
        charts=dict(zip(curves, charts, strict=True)),
        split=split,
        strays=strays,
        version=metadata.version("moteus-acquire"),
        FULL=FULL,
        TWIN_GRADE=TWIN_GRADE,
        **{
            helper.__name__: helper
            for helper in (
                against_words,
                range_words,
                figures_of,
                frame_words,
                remark,
                tag_chart,
                held_out_tests,
                ranked,
                bar_end_rad,
                role_of,
            )
        },
    )
