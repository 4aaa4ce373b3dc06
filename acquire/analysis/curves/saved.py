"""The file that holds a motor's curves."""

from typing import Any

import numpy as np

from acquire.analysis.camera.terms import ARCMIN_PER_RAD, Mount
from acquire.analysis.card import Card
from acquire.analysis.curves.friction import friction_curves
from acquire.analysis.curves.traces import traces
from acquire.analysis.imported_card import ImportedCard
from acquire.review.response import frequency_response

_MOST_FRAMES = 600


def curves_file(stem: str) -> str:
    return f"curves/{stem}_curves.json"


def curves_of(card: Card | ImportedCard) -> dict[str, Any]:
    scoring, twin = card.scoring, card.fit.actuator
    physics = friction_curves(twin, scoring.logs, scoring.replays) if twin else {}
    if isinstance(card, Card):
        physics |= _response(card) | (_tag(card.mounts[0]) if card.mounts else {})
    return {"traces": traces(scoring, card.fit.torque_scale.value), "physics": physics}


def _response(card: Card) -> dict[str, Any]:
    """Of the chirp that has the most bands."""
    replays = card.scoring.replays
    chirps = [
        (it.load(), replays[it.label]) for it in card.entries if it.record["kind"] == "chirp" and it.label in card.logs
    ]
    found = [
        {"measured": frequency_response(run), "twin": frequency_response(run, it.position_rad)} for run, it in chirps
    ]
    widest = max(found, key=lambda sides: len(sides["measured"].freq_hz), default=None)
    if not widest or len(widest["measured"].freq_hz) < 3:
        return {}
    return {
        name: {whose: {"x": it.freq_hz.round(3), "y": getattr(it, name).round(2)} for whose, it in widest.items()}
        for name in ("gain_db", "phase_deg")
    }


def _tag(mount: Mount) -> dict[str, Any]:
    """How far the tag is from where its slope would put it."""
    pairing = mount.best[1]
    assert pairing.following
    fit, every = pairing.following, 1 + len(pairing.following.tag_rad) // _MOST_FRAMES
    off_rad = np.sign(fit.ratio.value) * fit.tag_rad - abs(fit.ratio.value) * fit.encoder_rad
    points = {"frames": (fit.encoder_rad[::every], off_rad[::every])}
    if levels := pairing.levels:
        for column, way in enumerate(("up", "down")):
            points[f"held, going {way}"] = levels.encoder_rad[:, column], levels.offset_rad[:, column]
    return {"tag": {name: {"x": x.round(5), "y": (y * ARCMIN_PER_RAD).round(2)} for name, (x, y) in points.items()}}
