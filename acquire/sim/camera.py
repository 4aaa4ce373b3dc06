"""A simulated RealSense: a librealsense software device, fed with pictures of the simulated shafts."""

import itertools
import math
import mmap
import random
import threading
import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from acquire.clock import Clock, VirtualClock
from acquire.plan.recording import RecordingRequest
from acquire.plan.station import Sim, Station
from acquire.sim.faults import Injection, Schedule
from acquire.sim.shafts import Shafts

if TYPE_CHECKING:
    from acquire.sim.scene import TagScene

SERIAL = "SIMULATED"
USB = "3.2"
PROFILES = [
    *itertools.product([(320, 240), (424, 240), (640, 480), (848, 480)], [6, 15, 30, 60]),
    *itertools.product([(1280, 720), (1920, 1080)], [6, 15, 30]),
]
_DELIVERY_S, _DELIVERY_JITTER_S = 0.02, 0.004
_STAMP_JITTER_S = 0.0003
_FRAMES_TO_GLOBAL_TIME = 5


class SimCamera:
    """Made in the supervisor, and plugged in by the camera's process. Only that loads the libraries."""

    def __init__(
        self, request: RecordingRequest, stations: Sequence[Station], clock: Clock, inject: list[Injection], seed: int
    ) -> None:
        self.shafts = Shafts(stations, request.fps, clock.now())
        self._request = request
        self._stations = stations
        self._clock = clock
        self._seed = seed
        self._schedule = Schedule(inject)
        self._epoch_s = clock.wall() - clock.now()
        self._first_recording_s = memoryview(mmap.mmap(-1, 8)).cast("d")
        self._first_recording_s[0] = math.inf
        self._kept: list[Any] = []

    def note_recording(self) -> None:
        """The camera's injections are timed from the first."""
        self._first_recording_s[0] = min(self._first_recording_s[0], self._clock.now())

    def plug_in(self, context: Any, frames_waiting: Callable[[], int]) -> None:
        import pyrealsense2 as rs

        from acquire.sim.scene import Tag, TagScene

        sims = {station.can_id: station.sim for station in self._stations} or {0: Sim()}
        tags = [Tag(can_id, sim.tag_px, sim.tag_tilt_rad) for can_id, sim in sims.items()]
        scene = TagScene(tags, self._request.width, self._request.height, self._seed)
        device = rs.software_device()
        for name, value in (("name", "Simulated RealSense"), ("serial_number", SERIAL), ("usb_type_descriptor", USB)):
            device.register_info(getattr(rs.camera_info, name), value)
        sensor = device.add_sensor("RGB Camera")
        for uid, (size, fps) in enumerate(PROFILES):
            sensor.add_video_stream(_video_stream(rs, scene, uid, size, fps))
        # The order is min, max, default, step, whatever the binding's own help says.
        sensor.add_option(rs.option.exposure, rs.option_range(1, 10_000, 156, 1))
        for switch in (rs.option.enable_auto_exposure, rs.option.auto_exposure_priority):
            sensor.add_option(switch, rs.option_range(0, 1, 1, 1))
        # The context holds the device only weakly, and the library crashes if it is freed.
        self._kept.append(device)
        context.set_devices_changed_callback(lambda event: self._kept.append(event.get_new_devices()))
        device.add_to(context)
        threading.Thread(target=self._feed, args=(rs, sensor, scene, frames_waiting), daemon=True).start()

    def _feed(self, rs: Any, sensor: Any, scene: "TagScene", frames_waiting: Callable[[], int]) -> None:
        virtual, rng = isinstance(self._clock, VirtualClock), random.Random(self._seed)
        while not (active := sensor.get_active_streams()):
            time.sleep(0.01)
        time.sleep(0.05)  # For the sensor, which is open, to be started.
        first = 0 if virtual else math.ceil((self._clock.now() - self.shafts.stamp_s(0)) * self._request.fps)
        for number in itertools.count(first):
            stamp_s = self.shafts.stamp_s(number)
            arrival_s = stamp_s + _DELIVERY_S + rng.uniform(0.0, _DELIVERY_JITTER_S)
            # A real camera waits for nobody. Virtual time can outrun the disk, so there it must.
            while (early_s := arrival_s - self._clock.now()) > 0 or (virtual and frames_waiting() > 2):
                time.sleep(0.002 if virtual else early_s)
            if self._is_lost(stamp_s):
                continue
            frame = rs.software_video_frame()  # Using one twice crashes the library.
            frame.bpp, frame.stride, frame.frame_number = 3, 3 * self._request.width, number
            frame.pixels = scene.picture(self.shafts.angles_rad(number) or [0.5 * math.sin(stamp_s)])
            frame.profile = active[0].as_video_stream_profile()
            mapped = number - first >= _FRAMES_TO_GLOBAL_TIME
            frame.domain = rs.timestamp_domain.global_time if mapped else rs.timestamp_domain.hardware_clock
            frame.timestamp = (stamp_s + mapped * self._epoch_s + rng.gauss(0.0, _STAMP_JITTER_S)) * 1000
            sensor.set_metadata(rs.frame_metadata_value.time_of_arrival, int((arrival_s + self._epoch_s) * 1000))
            sensor.on_video_frame(frame)

    def _is_lost(self, stamp_s: float) -> bool:
        self._schedule.note_motion(0, self._first_recording_s[0])
        return any(self._schedule.due(name, stamp_s) for name in ("camera-drop", "camera-stall"))


def _video_stream(rs: Any, scene: "TagScene", uid: int, size: tuple[int, int], fps: int) -> Any:
    from acquire.sim.scene import DISTORTION

    lens = rs.intrinsics()
    lens.width, lens.height = size
    lens.fx = lens.fy = scene.focal_px
    lens.ppx, lens.ppy = scene.centre_px
    lens.model, lens.coeffs = rs.distortion.inverse_brown_conrady, list(DISTORTION)
    stream = rs.video_stream()
    stream.type, stream.fmt, stream.bpp, stream.index, stream.uid = rs.stream.color, rs.format.bgr8, 3, 0, uid
    stream.width, stream.height = size
    stream.fps, stream.intrinsics = fps, lens
    return stream
