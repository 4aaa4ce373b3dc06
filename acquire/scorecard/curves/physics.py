"""The response to a chirp, and the tag against the encoder."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from acquire.backends.replay import Replayed
from acquire.review.ledger import Entry
from acquire.review.response import frequency_response
from acquire.tags.terms import ARCMIN_PER_RAD, Mount

_MOST_FRAMES = 600


def response_curves(chirps: Sequence[Entry], replays: Mapping[str, Replayed]) -> dict[str, Any]:
    """Of the chirp that has the most bands."""
    runs = [(entry.load(), replays[entry.label].position_rad) for entry in chirps]
    found = [{"measured": frequency_response(run), "twin": frequency_response(run, twin_rad)} for run, twin_rad in runs]
    widest = max(found, key=lambda sides: len(sides["measured"].freq_hz), default=None)
    if not widest or len(widest["measured"].freq_hz) < 3:
        return {}
    return {
        name: {whose: {"x": side.freq_hz.round(3), "y": getattr(side, name).round(2)} for whose, side in widest.items()}
        for name in ("gain_db", "phase_deg")
    }


def tag_curves(mount: Mount) -> dict[str, Any]:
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
