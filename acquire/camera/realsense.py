"""The colour stream, through pyrealsense2. Only the camera's own process may import this."""

import contextlib
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pyrealsense2 as rs

from acquire.camera import holders
from acquire.clock import Clock
from acquire.errors import Finding, Refused
from acquire.evidence.frames import Picture
from acquire.evidence.record import Record
from acquire.plan.recording import RecordingRequest
from acquire.shipped import udev_remedy

# Adds a software device to a context. It is also told how to ask how many frames are waiting.
PlugIn = Callable[[Any, Callable[[], int]], None]

_QUEUE_BYTES = 100_000_000  # What rides out a slow disk.
_SOFTWARE_DEVICES_ONLY = 0x1FF
_IDENTITY = ("name", "serial_number", "firmware_version", "product_id", "usb_type_descriptor")
_MOST_PROFILES_OFFERED = 12


class CameraFrame(NamedTuple):
    picture: Picture  # A view of the library's buffer, of which a real sensor has few: do not keep it.
    stamp: tuple[float, float, float, int, str]  # As STAMP_COLUMNS names them.


class ColourStream:
    def __init__(self, request: RecordingRequest, clock: Clock, plug_in: PlugIn | None) -> None:
        if findings := list(holders.access_findings()):
            raise Refused(*findings)
        self._clock = clock
        self._request = request
        self._changed: list[tuple[Any, float]] = []
        # A user's own settings could switch on discovery over the network.
        settings: Record = {"inherit": False, "dds": {"enabled": False}}
        context = rs.context(settings | ({"device-mask": _SOFTWARE_DEVICES_ONLY} if plug_in else {}))
        self._queue = rs.frame_queue(_QUEUE_BYTES // request.frame_bytes, True)
        if plug_in:
            plug_in(context, self._queue.size)
        try:
            self.facts = self._start(context)
        except RuntimeError as error:
            raise Refused(_start_failure(str(error))) from error

    def _start(self, context: Any) -> Record:
        request = self._request
        # With no camera, the pipeline would block for 15 s. So everything is checked before it starts.
        device = _choose_device(context, request.serial)
        identity = _identity(device)
        _check_profile(device, identity, request)
        config = rs.config()
        config.enable_device(identity["serial_number"])
        config.enable_stream(rs.stream.color, request.width, request.height, rs.format.bgr8, request.fps)
        self._pipeline = rs.pipeline(context)
        started = self._pipeline.start(config, self._queue)
        # Only now is the camera known to be ours, and not that of a user whose processes we cannot see.
        self._sensor = next(sensor for sensor in started.get_device().query_sensors() if _colour_profiles(sensor))
        lens = started.get_stream(rs.stream.color).as_video_stream_profile().get_intrinsics()
        return {
            "camera": identity | {"library": getattr(rs, "__version__", None)},
            "stream": {"width": request.width, "height": request.height, "fps": request.fps, "format": "bgr8"},
            "intrinsics": {name: getattr(lens, name) for name in ("fx", "fy", "ppx", "ppy", "coeffs")}
            | {"model": lens.model.name},
            "exposure": self._expose(request.exposure_us),
        }

    def _expose(self, exposure_us: float | None) -> Record:
        sensor, option = self._sensor, rs.option
        self._set(option.auto_exposure_priority, 0)  # Or dim light would lower the rate.
        self._set(option.global_time_enabled, 1)
        if not sensor.supports(option.exposure):
            if exposure_us:
                raise Refused(Finding("camera_profile", "This camera's exposure cannot be set.", "Leave the flag out."))
            return {"auto": None, "us": None}
        limits = sensor.get_option_range(option.exposure)
        # A colour sensor counts in 100 µs, up to 10,000. The D405's colour comes from a depth sensor, in µs.
        unit_us = 100 if limits.max <= 10_000 else 1
        if exposure_us:
            self._set(option.enable_auto_exposure, 0)
            self._set(option.exposure, min(limits.max, max(limits.min, exposure_us // unit_us)))
        auto = sensor.supports(option.enable_auto_exposure) and bool(sensor.get_option(option.enable_auto_exposure))
        return {"auto": auto, "us": None if auto else sensor.get_option(option.exposure) * unit_us}

    def _set(self, option: Any, value: float) -> None:
        if self._sensor.supports(option) and (before := self._sensor.get_option(option)) != value:
            self._sensor.set_option(option, value)
            self._changed.append((option, before))

    def next_frame(self, within_s: float) -> CameraFrame | None:
        arrived, frames = self._queue.try_wait_for_frame(round(within_s * 1000))
        if not arrived or not (frame := frames.as_frameset().get_color_frame()):
            return None
        arrival = rs.frame_metadata_value.time_of_arrival  # From before the wait in our queue.
        known = frame.supports_frame_metadata(arrival)
        arrival_wall = frame.get_frame_metadata(arrival) / 1000 if known else self._clock.wall()
        stamp_ms, domain = frame.get_timestamp(), frame.get_frame_timestamp_domain().name
        wall = arrival_wall if domain == "hardware_clock" else stamp_ms / 1000
        picture = np.ascontiguousarray(np.asarray(frame.get_data()))
        return CameraFrame(picture, (wall, arrival_wall, stamp_ms, frame.get_frame_number(), domain))

    def close(self) -> None:
        """After an unplug this can hang or crash. The camera keeps its options, so ours are taken back."""
        with contextlib.suppress(RuntimeError):
            for option, before in reversed(self._changed):
                self._sensor.set_option(option, before)
            self._pipeline.stop()


def _identity(device: Any) -> Record:
    infos = {name: getattr(rs.camera_info, name) for name in _IDENTITY}
    return {name: device.get_info(info) if device.supports(info) else None for name, info in infos.items()}


def _choose_device(context: Any, serial: str | None) -> Any:
    attached = {str(_identity(device)["serial_number"]): device for device in context.query_devices()}
    listed = ", ".join(attached)
    if not attached:
        remedy = "Plug one in. With no hardware, use --dry-run."
        raise Refused(Finding("no_camera", "No RealSense camera is attached.", remedy))
    if serial and serial not in attached:
        raise Refused(Finding("no_camera", f"No camera has the serial {serial}.", f"Attached: {listed}."))
    if not serial and len(attached) > 1:
        raise Refused(Finding("many_cameras", f"Several cameras are attached: {listed}.", "Pick one by its serial."))
    return attached[serial or listed]


def _colour_profiles(sensor: Any) -> set[tuple[int, int, int]]:
    colour = [
        profile.as_video_stream_profile()
        for profile in sensor.get_stream_profiles()
        if profile.stream_type() == rs.stream.color and profile.format() == rs.format.bgr8
    ]
    return {(profile.width(), profile.height(), profile.fps()) for profile in colour}


def _check_profile(device: Any, identity: Record, request: RecordingRequest) -> None:
    offered = {profile for sensor in device.query_sensors() for profile in _colour_profiles(sensor)}
    if (request.width, request.height, request.fps) in offered:
        return
    nearest = sorted(offered, key=lambda each: (abs(each[0] - request.width), abs(each[2] - request.fps)))
    listed = ", ".join("{}×{} at {}".format(*each) for each in nearest[:_MOST_PROFILES_OFFERED]) or "no colour at all"
    lacks = f"The camera has no {request.width}×{request.height} at {request.fps} frames a second"
    if (identity["usb_type_descriptor"] or "").startswith("2"):
        remedy = f"Use a USB 3 port and cable. Here it offers {listed}."
        raise Refused(Finding("camera_usb2", f"{lacks} on USB 2.", remedy))
    raise Refused(Finding("camera_profile", f"{lacks}.", f"It offers {listed}."))


def _start_failure(text: str) -> Finding:
    if "Permission denied" in text or "STATUS_ACCESS" in text:
        return Finding("camera_permission", f"The camera may not be opened: {text}.", udev_remedy(holders.RULES))
    if "busy" in text.lower() or "failed to set power state" in text:
        return holders.camera_busy(f"a process that cannot be seen, perhaps another user's ({text})")
    return holders.camera_failed(text)
