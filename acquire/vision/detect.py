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
        dictionaries = [cv2.aruco.getPredefinedDictionary(FAMILIES[name]) for name in families]
        self._detector = cv2.aruco.ArucoDetector(dictionaries, settings)

    def find(self, picture: NDArray[np.uint8]) -> Iterator[tuple[TagId, NDArray[np.float32]]]:
        """Each tag's four corners, clockwise from its own top left."""
        grey = np.asarray(cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY), np.uint8)
        rough, numbers, _, families = self._detector.detectMarkersMultiDict(grey)
        if rough:
            corners = refined_corners(grey, np.concatenate(rough, dtype=np.float32))
            for points, number, family in zip(corners, np.ravel(numbers), np.ravel(families), strict=True):
                yield TagId(self._families[int(family)], int(number)), points
