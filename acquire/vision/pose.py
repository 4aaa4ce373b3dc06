"""From a tag's corners, frame by frame, to how far it has turned. Angles are anticlockwise, within ±π."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import cv2
import numpy as np

from acquire.plan.tape import Floats

# The lens models whose coefficients mean what OpenCV's do. "Inverse" or not, they are passed on unchanged.
LENS_MODELS = ("none", "brown_conrady", "inverse_brown_conrady", "modified_brown_conrady")
_SQUARE = np.array([[-0.5, 0.5, 0], [0.5, 0.5, 0], [0.5, -0.5, 0], [-0.5, -0.5, 0]])
_MOST_REPROJECTION_PX = 2.0
_MOST_VOTERS = 200


class Turning(NamedTuple):
    spin_rad: Floats  # NaN where no pose fits the corners.
    normals: Floats


def side_px(corners: Floats) -> float:
    return float(np.median(np.linalg.norm(corners - np.roll(corners, 1, axis=1), axis=2).mean(axis=1)))


def in_plane_rad(corners: Floats) -> Floats:
    """As it looks in the picture, whatever the tilt and the lens do to it."""
    points, square = corners[..., 0] - 1j * corners[..., 1], _SQUARE[:, 0] + 1j * _SQUARE[:, 1]
    return np.asarray(np.angle(points @ square.conj()))


def turning(corners: Floats, intrinsics: Mapping[str, Any]) -> Turning:
    """The spin about the tag's own normal. Face on, the tilt is poorly known, but that hardly touches the spin."""
    matrix = np.array([[intrinsics["fx"], 0, intrinsics["ppx"]], [0, intrinsics["fy"], intrinsics["ppy"]], [0, 0, 1]])
    distortion = np.array(intrinsics["coeffs"], float)
    rotations, errors_px = np.tile(np.eye(3), (len(corners), 2, 1, 1)), np.full((len(corners), 2), np.inf)
    for frame, points in enumerate(corners):
        _, vectors, _, errors = cv2.solvePnPGeneric(_SQUARE, points, matrix, distortion, flags=cv2.SOLVEPNP_IPPE_SQUARE)
        for pose, vector in enumerate(vectors[:2]):
            if np.isfinite(vector).all():
                rotations[frame, pose], errors_px[frame, pose] = cv2.Rodrigues(vector)[0], np.ravel(errors)[pose]
    # Two poses fit each frame. The axis stays where it is, so the frames vote, and each takes the pose that agrees.
    likelier = rotations[:: 1 + len(corners) // _MOST_VOTERS, 0, :, 2]
    voted = likelier[np.linalg.norm(likelier - likelier[:, None], axis=2).sum(axis=1).argmin()]
    chosen = rotations[np.arange(len(corners)), (rotations[..., 2] @ voted).argmax(axis=1)]
    axis = np.median(chosen[..., 2], axis=0)
    axis /= np.linalg.norm(axis)
    across = np.cross([0.0, -1.0, 0.0], axis)
    across /= np.linalg.norm(across)
    up = np.cross(axis, across)
    own_x, own_y = chosen[..., 0], chosen[..., 1]
    spin_rad = np.arctan2(own_x @ up - own_y @ across, own_x @ across + own_y @ up)
    return Turning(np.where(errors_px.min(axis=1) <= _MOST_REPROJECTION_PX, spin_rad, np.nan), chosen[..., 2])
