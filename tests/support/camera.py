"""What the camera's tests share."""

import contextlib
import fcntl
import os
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

from tests.support import require


@cache
def _loads(modules):
    return subprocess.run([sys.executable, "-c", f"import {modules}"], capture_output=True).returncode == 0


def require_libraries(modules):
    require(_loads(modules), f"import {modules} fails: see the README for the system libraries")


@contextlib.contextmanager
def the_camera(*, alone=False):
    """A test that runs a realsense-viewer would make every other one refuse, so it waits to be alone."""
    require_libraries("cv2, pyrealsense2")
    with (Path(tempfile.gettempdir()) / f"acquire-camera-tests-{os.getuid()}").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX if alone else fcntl.LOCK_SH)
        yield


def attach_fake_camera(root, *, speed="5000"):
    """What a D435 looks like in /sys and /dev, as plain files. Return a video node and the USB node."""
    facts = {
        "sys/class/video4linux/video0/name": "Integrated Webcam",
        "sys/class/video4linux/video4/name": "Intel(R) RealSense(TM) Depth Ca",
        "sys/class/video4linux/video4/device/modalias": "usb:v8086p0B07d50E0",
        **{f"sys/bus/usb/devices/2-1/{name}": value for name, value in (("idVendor", "8086"), ("idProduct", "0b07"))},
        **{f"sys/bus/usb/devices/2-1/{name}": value for name, value in (("busnum", "2"), ("devnum", "13"))},
        "sys/bus/usb/devices/2-1/speed": speed,
        **dict.fromkeys(("dev/video0", "dev/video4", "dev/bus/usb/002/013"), ""),
    }
    for name, text in facts.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text + "\n")
    return root / "dev/video4", root / "dev/bus/usb/002/013"
