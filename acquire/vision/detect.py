"""Finding ArUco tags, with sub-pixel corners."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from acquire.vision.edges import refined_corners

# A smaller dictionary is the start of the largest of its size.
FAMILIES = {
    "4x4": cv2.aruco.DICT_4X4_1000,
    "5x5": cv2.aruco.DICT_5X5_1000,
    "6x6": cv2.aruco.DICT_6X6_1000,
    "7x7": cv2.aruco.DICT_7X7_1000,
    "original": cv2.aruco.DICT_ARUCO_ORIGINAL,
    "mip36h12": cv2.aruco.DICT_ARUCO_MIP_36h12,
    "april36h11": cv2.aruco.DICT_APRILTAG_36h11,
}
# As in OpenCV 5. Before it, mip36h12 corrects 12 bits, more than its code allows, and so is seen in any other tag.
_CORRECTABLE_BITS = {"original": 1, "mip36h12": 5, "april36h11": 5}
_PATTERN_PX = 72
_SAME_PLACE_SHARE = 0.25  # Of a side. Two real tags are a whole side apart.


class TagId(NamedTuple):
    family: str
    number: int

    def __str__(self) -> str:
        return f"{self.family}-{self.number}"


class TagFinder:
    def __init__(self, families: Sequence[str]) -> None:
        cv2.setNumThreads(0)  # The cores go to whole frames, in forked workers.
        self._families = families
        settings = cv2.aruco.DetectorParameters()
        # Two thresholds and not three: the default's smallest mostly finds noise, and takes half of the time.
        settings.adaptiveThreshWinSizeMin, settings.adaptiveThreshWinSizeStep = 7, 16
        self._dictionaries = {name: cv2.aruco.getPredefinedDictionary(FAMILIES[name]) for name in families}
        for name, dictionary in self._dictionaries.items():
            dictionary.maxCorrectionBits = _CORRECTABLE_BITS.get(name, dictionary.maxCorrectionBits)
        self._detector = cv2.aruco.ArucoDetector(list(self._dictionaries.values()), settings)

    def find(self, picture: NDArray[np.uint8]) -> Iterator[tuple[TagId, NDArray[np.float32]]]:
        """Each tag's four corners, clockwise from its own top left."""
        grey = np.asarray(cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY), np.uint8)
        rough, numbers, _, families = self._detector.detectMarkersMultiDict(grey)
        if not rough:
            return
        corners = refined_corners(grey, np.concatenate(rough, dtype=np.float32))
        tags = [
            TagId(self._families[int(family)], int(number))
            for number, family in zip(np.ravel(numbers), np.ravel(families), strict=True)
        ]
        # One square may be read in several families. It is the tag that it looks most like.
        for rivals in _by_place(corners):
            best = rivals[0]
            if len(rivals) > 1:
                best = max(rivals, key=lambda index: self._likeness(grey, tags[index], corners[index]))
            yield tags[best], corners[best]

    def _likeness(self, grey: NDArray[np.uint8], tag: TagId, corners: NDArray[np.float32]) -> float:
        pattern = cv2.aruco.generateImageMarker(self._dictionaries[tag.family], tag.number, _PATTERN_PX)
        square = (np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * _PATTERN_PX - 0.5).astype(np.float32)
        seen = cv2.warpPerspective(grey, cv2.getPerspectiveTransform(corners, square), pattern.shape)
        return float(cv2.matchTemplate(seen, pattern, cv2.TM_CCOEFF_NORMED)[0, 0])


def _by_place(corners: NDArray[np.float32]) -> list[list[int]]:
    """The indices of the readings of each square."""
    middles, sides_px = corners.mean(axis=1), np.linalg.norm(corners[:, 0] - corners[:, 1], axis=1)
    places: dict[int, list[int]] = {}
    for index, middle in enumerate(middles):
        near = np.linalg.norm(middles - middle, axis=1) <= _SAME_PLACE_SHARE * np.minimum(sides_px, sides_px[index])
        places.setdefault(int(near.argmax()), []).append(index)
    return list(places.values())
