"""Whether a SocketCAN interface is set up as moteus boards need it."""

import json
import shlex
import shutil
import subprocess
from collections.abc import Iterator
from typing import Any

from acquire.bus import adapters
from acquire.errors import Finding

_FD_MTU = 72
_IFF_UP = 1
_BITRATES = {"bittiming": 1_000_000, "data_bittiming": 5_000_000}
_SAMPLE_POINT = 0.666
_SAMPLE_POINT_TOLERANCE = 0.05  # A 40 or 80 MHz controller can get no nearer than 0.625.
_LEAST_QUEUE = 10  # The kernel's default, and more than the loop sends into a silence, STOP included.
_LEAST_QUEUE_FOR_A_GROUP = 32  # Several axes send up to 14 into a silence, and then one STOP each.


def set_up_command(channel: str) -> str:
    """Some controllers refuse the jump widths that upstream asks for, and then get their own."""
    link = f"sudo ip link set {shlex.quote(channel)}"
    timing = f"{link} type can bitrate 1000000 dbitrate 5000000 sample-point 0.666 dsample-point 0.666 fd on"
    if _can_restart(channel):
        timing += " restart-ms 1000"
    return f"{link} down && ({timing} sjw 10 dsjw 5 || {timing}) && {link} up"


def _can_restart(channel: str) -> bool:
    """gs_usb refuses restart-ms, and the link then stays down."""
    driver = (adapters.SYS_NET / channel / "device/driver").resolve().name
    return "gs_usb" not in (driver, controller_details(channel).get("bittiming_const", {}).get("name"))


def controller_details(channel: str) -> dict[str, Any]:
    """What `ip` says of the CAN controller. Empty for a virtual interface, or with no `ip`."""
    program = shutil.which("ip") or shutil.which("ip", path="/usr/sbin:/sbin")
    try:
        command = [program or "ip", "-details", "-json", "link", "show", "dev", channel]
        links = json.loads(subprocess.run(command, capture_output=True, timeout=2, check=True).stdout)
        return dict(links[0]["linkinfo"]["info_data"])
    except (OSError, subprocess.SubprocessError, ValueError, LookupError):
        return {}


def interface_findings(channel: str) -> Iterator[Finding]:
    folder, mend = adapters.SYS_NET / channel, f"Run: {set_up_command(channel)}"
    if not (folder / "flags").is_file():
        remedy = "Plug the adapter in. `ip link show type can` lists the interfaces."
        yield Finding("no_adapter", f"There is no network interface called {channel}.", remedy)
        return
    if not int((folder / "flags").read_text(), 16) & _IFF_UP:
        yield Finding("interface_down", f"{channel} is down.", mend)
        return
    if int((folder / "mtu").read_text()) < _FD_MTU:
        yield Finding("interface_timing", f"{channel} does not have CAN-FD switched on.", mend)
        return
    yield from queue_findings(channel)
    yield from _controller_findings(channel, mend)


def queue_findings(channel: str, axes: int = 1) -> Iterator[Finding]:
    least = _LEAST_QUEUE if axes == 1 else _LEAST_QUEUE_FOR_A_GROUP
    length_file = adapters.SYS_NET / channel / "tx_queue_len"
    if length_file.is_file() and 0 < (length := int(length_file.read_text())) < least:
        message = f"{channel} queues only {length} frames, so a silent bus could leave no room for STOP."
        remedy = f"Run: sudo ip link set {shlex.quote(channel)} txqueuelen {least}"
        yield Finding("interface_queue", message, remedy)


def _controller_findings(channel: str, mend: str) -> Iterator[Finding]:
    details = controller_details(channel)
    if details.get("state") == "BUS-OFF":
        yield Finding("bus_off", f"{channel} is bus-off. Check the wiring and the termination.", mend)
    for phase, wanted in _BITRATES.items():
        timing = details.get(phase, {})
        if timing.get("bitrate", wanted) != wanted:
            message = f"{channel} runs at {timing['bitrate']} bit/s where the boards use {wanted}."
            yield Finding("interface_timing", message, mend)
        elif abs(float(timing.get("sample_point", _SAMPLE_POINT)) - _SAMPLE_POINT) > _SAMPLE_POINT_TOLERANCE:
            message = f"{channel} samples at {timing['sample_point']} of a bit where the boards use {_SAMPLE_POINT}."
            yield Finding("interface_timing", message, mend, "warn")
    if details.get("restart_ms") == 0 and _can_restart(channel):
        message = f"{channel} would stay bus-off after an error burst, and STOP could not be sent."
        yield Finding("interface_restart", message, mend, "warn")
