"""What one recording shows of one tag during one run, or why it shows nothing."""

import dataclasses
import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from acquire.evidence.record import Record
from acquire.evidence.run import Run
from acquire.plan.tape import Floats
from acquire.tags.backlash import FilmedPlay, Levels, measure_backlash, settled_levels
from acquire.tags.encoder import EncoderPath
from acquire.tags.following import LAGS_S, Correlation, Following, correlate, follow, unwrapped
from acquire.tags.tracks import Track
from acquire.vision import pose
from acquire.vision.detect import TagId

FEWEST_FRAMES = 30
SMALLEST_TAG_PX = 24
SHORTEST_SWEEP_RAD = 0.05
_LEAST_SWEEP_PX = 1.0
_FEWEST_CORRELATED = 5
_LEAST_CORRELATION = 0.9
_MOST_RESIDUAL_SHARE = 0.03  # Of the motion, on top of what the corners explain.
_MOST_CORNER_NOISE_PX = 0.5
_MOST_LEANING_SHARE, _LEANING_NOISE_PX = 0.2, 4.0
_MOST_POINTS = 3000


@dataclass(frozen=True, eq=False)
class Pairing:
    """`following` is there if the tag moves with the run and nothing is objected."""

    tag: TagId
    frames: int
    side_px: float
    sweep_rad: float = 0.0
    correlation: Correlation | None = None
    objection: str | None = None
    following: Following | None = None
    residual_rad: float | None = None
    levels: Levels | None = field(default=None, repr=False)
    backlash: FilmedPlay | None = None

    @property
    def moves_with_run(self) -> bool:
        return bool(self.correlation and abs(self.correlation.coefficient) >= _LEAST_CORRELATION)

    def as_json(self) -> dict[str, Any]:
        return {
            "tag": str(self.tag),
            "family": self.tag.family,
            "id": self.tag.number,
            **{key: getattr(self, key) for key in ("frames", "side_px", "sweep_rad", "moves_with_run", "residual_rad")},
            "correlation": self.correlation.coefficient if self.correlation else None,
            "slope": self.correlation.slope if self.correlation else None,
        }


def pair(track: Track, recording: Record, run: Run, encoder: EncoderPath) -> Pairing | None:
    """None if the tag was not seen during the run."""
    track = track.during(encoder.start_wall + encoder.first_s, encoder.start_wall + encoder.last_s)
    if not len(track.wall):
        return None
    t_s, corners = track.wall - encoder.start_wall, track.corners.astype(float)
    pairing = Pairing(track.tag, len(t_s), pose.side_px(corners))
    if track.has_a_double:
        return dataclasses.replace(
            pairing, objection=f"Two tags have the id {track.tag}. Cover one, or give it another"
        )
    if len(t_s) < _FEWEST_CORRELATED:
        return pairing
    angle_rad = unwrapped(t_s, pose.in_plane_rad(corners), encoder)
    correlation = correlate(t_s, angle_rad, encoder)
    pairing = dataclasses.replace(pairing, sweep_rad=float(np.ptp(angle_rad)), correlation=correlation)
    if not pairing.moves_with_run:
        return pairing
    spin_rad, normals = pose.turning(corners, recording["intrinsics"])
    usable = np.isfinite(spin_rad) & encoder.is_known(t_s - correlation.lag_s)
    encoder_sweep_rad = float(np.ptp(encoder.angle_rad(t_s)))
    if objection := _too_little(pairing, int(usable.sum()), encoder_sweep_rad, recording["intrinsics"]["model"]):
        return dataclasses.replace(pairing, objection=objection)
    t_s, spin_rad = t_s[usable], unwrapped(t_s[usable], spin_rad[usable], encoder)
    leaning_rad = _leaning_rad(spin_rad, normals[usable])
    following = follow(t_s, spin_rad, encoder, pairing.side_px, min(1.0, leaning_rad / min(spin_rad.std(), 1.0)))
    pairing = dataclasses.replace(pairing, residual_rad=math.sqrt(np.mean(following.residual_rad**2)))
    if objection := _misfit(pairing, following, leaning_rad):
        return dataclasses.replace(pairing, objection=objection)
    levels = settled_levels(run, encoder, following) if run.kind == "staircase" else None
    backlash = measure_backlash(levels, following.bias_rad) if levels else None
    return dataclasses.replace(pairing, following=_thinned(following), levels=levels, backlash=backlash)


def _too_little(pairing: Pairing, frames: int, encoder_sweep_rad: float, lens_model: str) -> str | None:
    tag = f"Tag {pairing.tag}"
    if lens_model not in pose.LENS_MODELS:
        return f"The lens model {lens_model} is not known. Film with a D400's colour camera"
    if frames < FEWEST_FRAMES:
        return f"Too few frames: {frames} show tag {pairing.tag}, and it takes {FEWEST_FRAMES}. Keep it in view and lit"
    if pairing.side_px < SMALLEST_TAG_PX:
        return f"{tag} is too small: {pairing.side_px:.0f} px, and it takes {SMALLEST_TAG_PX}. Move the camera closer"
    # A tag that turns far less than its encoder says is the very thing to catch.
    needed_rad = SHORTEST_SWEEP_RAD if encoder_sweep_rad < 2 * SHORTEST_SWEEP_RAD else _LEAST_SWEEP_PX / pairing.side_px
    if pairing.sweep_rad < needed_rad:
        turned = f"{pairing.sweep_rad:.3f} rad, and it takes {needed_rad:.2g}"
        return f"Too short a sweep: tag {pairing.tag} turned {turned}. Film a longer one, or from closer"
    return None


def _leaning_rad(spin_rad: Floats, normals: Floats) -> float:
    """How far the normal moves with the spin, RMS. It stands still on a tag that is square to its shaft."""
    columns = np.column_stack([np.cos(spin_rad), np.sin(spin_rad), np.ones(len(spin_rad))])
    return math.sqrt((columns @ np.linalg.lstsq(columns, normals)[0]).var(axis=0).sum())


def _misfit(pairing: Pairing, following: Following, leaning_rad: float) -> str | None:
    motion_rad, residual_rad = float(following.tag_rad.std()), pairing.residual_rad or 0.0
    if not LAGS_S[0] < following.latency_s.value < LAGS_S[-1]:
        off = f"Tag {pairing.tag} is over {LAGS_S[-1]} s late or {-LAGS_S[0]} s early"
        return f"{off}. It may be another motor's, or was filmed by another computer's clock"
    if leaning_rad > _MOST_LEANING_SHARE * min(motion_rad, 1.0) + _LEANING_NOISE_PX / pairing.side_px:
        return f"Tag {pairing.tag} does not turn in its own plane. Mount it square to the shaft"
    if residual_rad > _MOST_RESIDUAL_SHARE * motion_rad + _MOST_CORNER_NOISE_PX / pairing.side_px:
        loosely = f"Tag {pairing.tag} follows only loosely, {residual_rad * 1e3:.0f} mrad off"
        return f"{loosely}. It may be another motor's, loose or short of white margin, or the camera moved"
    return None


def _thinned(following: Following) -> Following:
    """From here on the points are only drawn."""
    every = 1 + len(following.t_s) // _MOST_POINTS
    names = ("t_s", "tag_rad", "encoder_rad", "residual_rad")
    return dataclasses.replace(following, **{name: getattr(following, name)[::every].copy() for name in names})
