"""A tag's corners from its four edges.

OpenCV's own refinement looks at each corner through a square window. That bends the spin by about 0.15 px with
every quarter turn, which reads as a wrong gear ratio. Whole edges have no such bias.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

_ALONG = np.linspace(-0.38, 0.38, 24)  # Of a side, from its middle.
_ACROSS = np.linspace(-1.0, 1.0, 13)
_BETWEEN = (_ACROSS[1:] + _ACROSS[:-1]) / 2
_TAPER = 1 - _BETWEEN**4
_REACH_SHARE, _REACH_PX = 0.1, (2.5, 4.0)  # Within the black border, which is at least a ninth of a side.
_PASSES = 3


def refined_corners(grey: NDArray[np.uint8], corners: NDArray[np.float32]) -> NDArray[np.float32]:
    """Any number of tags at once, each clockwise. Points are complex numbers here."""
    points = corners[..., 0].astype(float) + 1j * corners[..., 1]
    for _ in range(_PASSES):
        sides = np.roll(points, -1, axis=1) - points
        middles = points + sides / 2
        outward = -1j * sides / np.abs(sides) * np.clip(_REACH_SHARE * np.abs(sides), *_REACH_PX)
        places = (middles[..., None] + sides[..., None] * _ALONG)[..., None] + outward[..., None, None] * _ACROSS
        across, down = (part.reshape(-1, len(_ACROSS)).astype(np.float32) for part in (places.real, places.imag))
        shades = cv2.remap(grey, across, down, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        rises = np.maximum(np.diff(shades.reshape(places.shape).astype(float)), 0.0) * _TAPER + 1e-9
        offsets = rises @ _BETWEEN / rises.sum(axis=-1)
        middles += outward * offsets.mean(axis=-1)
        sides += outward * (offsets @ _ALONG) / (_ALONG @ _ALONG)
        before = np.roll(sides, 1, axis=1).conj()
        points = middles + sides * ((np.roll(middles, 1, axis=1) - middles) * before).imag / (sides * before).imag
    return np.stack([points.real, points.imag], axis=-1).astype(np.float32)
