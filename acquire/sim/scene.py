"""Pictures of ArUco tags on turning plates, through a lens with distortion, blur and noise."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from acquire.evidence.frames import Picture

DISTORTION = (-0.055, 0.065, -0.0005, 0.0005, -0.021)  # k1, k2, p1, p2, k3: about a D455's.
_FOCAL_PER_WIDTH = 0.95
_BLUR_PX, _NOISE = 0.7, 3.0
_WALL, _BLACK, _WHITE = 110, 30, 220
_PLATE_RADIUS = 0.92  # In sides of the tag, like every length here.
_OFF_AXIS = 0.04  # Nobody sticks a tag on quite centrally.
_TEXELS = 600


@dataclass(frozen=True)
class Tag:
    tag_id: int
    side_px: float
    tilt_rad: float


class TagScene:
    """The tags stand in a grid, smaller than asked for where they would not fit."""

    def __init__(self, tags: Sequence[Tag], width: int, height: int, seed: int) -> None:
        self.focal_px = _FOCAL_PER_WIDTH * width
        self.centre_px = width / 2 + 3.0, height / 2 - 2.0
        self._size = height, width
        self._rng = np.random.default_rng(seed)
        self._noise = np.round(self._rng.normal(0.0, _NOISE, 2 * width * height)).astype(np.int8)
        columns = min(len(tags), math.ceil(math.sqrt(len(tags) * width / height)))
        cell_px = np.array([width / columns, height / math.ceil(len(tags) / columns)])
        self._plates = [
            self._plate(tag, cell_px * (index % columns + 0.5, index // columns + 0.5), cell_px.min() / 2)
            for index, tag in enumerate(tags)
        ]

    def _rays(self, pixels: np.ndarray) -> np.ndarray:
        matrix = np.array([[self.focal_px, 0, self.centre_px[0]], [0, self.focal_px, self.centre_px[1]], [0, 0, 1]])
        flat = cv2.undistortPoints(pixels.reshape(-1, 1, 2).astype(float), matrix, np.array(DISTORTION))
        return np.dstack([flat.reshape(pixels.shape), np.ones(pixels.shape[:2])])

    def _plate(self, tag: Tag, at_px: np.ndarray, room_px: float) -> tuple[tuple[slice, slice], np.ndarray, Picture]:
        """Its part of the picture, where on the plate each of those pixels looks, and the plate's face."""
        side_px = min(tag.side_px, room_px / 1.05)
        left, top = np.maximum(0, at_px - 1.04 * side_px).astype(int)
        right, bottom = (at_px + 1.04 * side_px).astype(int)
        hub = self._rays(at_px.reshape(1, 1, 2))[0, 0] * self.focal_px / side_px
        leaning = self._rng.uniform(0, math.tau)
        axes = cv2.Rodrigues(tag.tilt_rad * np.array([math.cos(leaning), math.sin(leaning), 0.0]))[0]
        rays = self._rays(np.dstack(np.meshgrid(np.arange(left, right), np.arange(top, bottom))))
        on_plate = (rays * (hub @ axes[:, 2] / (rays @ axes[:, 2]))[..., None] - hub) @ axes[:, :2]
        return (slice(top, bottom), slice(left, right)), on_plate.astype(np.float32), _face(tag.tag_id, side_px)

    def picture(self, angles_rad: Sequence[float]) -> Picture:
        """A positive angle turns a plate anticlockwise."""
        grey = np.full(self._size, _WALL, np.uint8)
        for (window, on_plate, face), angle_rad in zip(self._plates, angles_rad, strict=True):
            cos, sin, middle = _TEXELS * math.cos(angle_rad), _TEXELS * math.sin(angle_rad), _TEXELS - 0.5
            across, down = cv2.split(cv2.transform(on_plate, np.array([[cos, -sin, middle], [sin, cos, middle]])))
            seen = cv2.remap(face, across, down, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
            grey[window] = cv2.GaussianBlur(seen, (0, 0), _BLUR_PX)
        start = self._rng.integers(grey.size)
        grey += self._noise[start : start + grey.size].reshape(self._size).view(np.uint8)
        return np.asarray(cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR), np.uint8)


def _face(tag_id: int, side_px: float) -> Picture:
    face = np.full((2 * _TEXELS, 2 * _TEXELS), _WALL, np.uint8)
    cv2.circle(face, (_TEXELS, _TEXELS), round(_PLATE_RADIUS * _TEXELS), (_WHITE,), -1)
    marker = cv2.aruco.generateImageMarker(cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_250), tag_id, _TEXELS)
    top, left = _TEXELS // 2, _TEXELS // 2 + round(_OFF_AXIS * _TEXELS)
    face[top : top + _TEXELS, left : left + _TEXELS] = np.where(marker, _WHITE, _BLACK)
    # A pixel gathers the light of its whole area.
    return np.asarray(cv2.GaussianBlur(face, (0, 0), 0.4 * _TEXELS / side_px), np.uint8)
