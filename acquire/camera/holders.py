"""Finding cameras, and whoever has them, from /sys and /proc alone. Even a librealsense context opens them."""

import os
from collections.abc import Iterator
from pathlib import Path

from acquire import processes
from acquire.errors import Finding
from acquire.shipped import udev_remedy

SYS, DEV = Path("/sys"), Path("/dev")
RULES = "70-realsense.rules"
_VIEWER = "realsense-viewer"
_INTEL_PRODUCTS = ("0ad3", "0ad6", "0b07", "0b3a", "0b56", "0b5b", "0b5c", "1155", "1156")


def _text(path: Path) -> str:
    try:
        return path.read_text(errors="replace").strip()
    except OSError:
        return ""


def _is_realsense(name: str, vendor: str, product: str) -> bool:
    return "realsense" in name.lower() or vendor == "38e5" or (vendor == "8086" and product in _INTEL_PRODUCTS)


def video_nodes() -> list[Path]:
    """One camera has several."""
    nodes = {link.resolve() for link in DEV.glob("video-rs-*")}
    for folder in SYS.glob("class/video4linux/video*"):
        alias = _text(folder / "device/modalias").lower()  # usb:v8086p0b07...
        if _is_realsense(_text(folder / "name"), alias[5:9], alias[10:14]):
            nodes.add((DEV / folder.name).resolve())
    return sorted(nodes)


def usb_cameras() -> list[dict[str, str]]:
    names = ("product", "idVendor", "idProduct", "busnum", "devnum", "speed")
    devices = ({name: _text(folder / name) for name in names} for folder in sorted(SYS.glob("bus/usb/devices/*")))
    return [each for each in devices if _is_realsense(each["product"], each["idVendor"], each["idProduct"])]


def _viewers() -> Iterator[int]:
    for pid in processes.other_pids():
        program = Path(_text(Path(f"/proc/{pid}/cmdline")).partition("\0")[0]).name
        # The kernel keeps 15 characters of a name. A zombie keeps those, and has no command line.
        if program == _VIEWER or (program and _text(Path(f"/proc/{pid}/comm")) == _VIEWER[:15]):
            yield pid


def camera_busy(holder: str) -> Finding:
    return Finding("camera_busy", f"The camera is in use by {holder}.", "Close that, or wait for it.")


def camera_failed(text: str) -> Finding:
    return Finding("camera_failed", f"The camera does not start: {text}.", "Unplug it and plug it in again.")


def access_findings() -> Iterator[Finding]:
    """Why the camera may not, or cannot, be opened now."""
    nodes = video_nodes()
    # Some builds of librealsense detach the kernel's driver, and hold the USB node instead.
    usb_nodes = [DEV / f"bus/usb/{each['busnum']:0>3}/{each['devnum']:0>3}" for each in usb_cameras()]
    if pids := {*processes.holders({str(node) for node in (*nodes, *usb_nodes)}), *_viewers()}:
        yield camera_busy(" and ".join(map(processes.describe, sorted(pids))))
    if closed := [node for node in nodes if node.exists() and not os.access(node, os.R_OK | os.W_OK)]:
        yield Finding("camera_permission", f"You have no permission to open {closed[0]}.", udev_remedy(RULES))
