from typing import Annotated

from annotated_types import Ge, Le

from acquire.plan.recording import RecordingRequest


def record(
    *,
    duration_s: Annotated[float | None, "How long to record. Default: until Ctrl-C.", Ge(0.2), Le(86400)] = None,
    serial: Annotated[str | None, "The camera. Found by itself when exactly one is attached."] = None,
    width: Annotated[int, "In pixels.", Ge(160), Le(1920)] = RecordingRequest.width,
    height: Annotated[int, "In pixels.", Ge(120), Le(1080)] = RecordingRequest.height,
    fps: Annotated[int, "Frames a second.", Ge(5), Le(90)] = RecordingRequest.fps,
    exposure_us: Annotated[float | None, "A fixed exposure. Default: as the camera is set.", Ge(1)] = None,
) -> RecordingRequest:
    """Record a RealSense's colour stream. Needs no station, and can run beside a motion."""
    return RecordingRequest(
        duration_s=duration_s, serial=serial, width=width, height=height, fps=fps, exposure_us=exposure_us
    )
