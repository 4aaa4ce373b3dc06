"""A request for a colour recording: what `record` returns in place of a plan."""

from dataclasses import dataclass

from acquire.errors import BadInput


@dataclass(frozen=True, kw_only=True)
class RecordingRequest:
    duration_s: float | None = None  # None goes on until Ctrl-C.
    serial: str | None = None
    width: int = 640
    height: int = 480
    fps: int = 30
    exposure_us: float | None = None  # None leaves the camera as it is.

    def __post_init__(self) -> None:
        if self.exposure_us and self.exposure_us > 1e6 / self.fps:
            raise BadInput(
                f"An exposure of {self.exposure_us:g} µs would lower the rate of {self.fps} frames a second. "
                f"Use {10**6 // self.fps} or less."
            )

    @property
    def frame_bytes(self) -> int:
        return self.width * self.height * 3
