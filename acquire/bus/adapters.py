"""Finding adapters, and naming each so that all the paths to one adapter agree."""

import os
from dataclasses import dataclass
from pathlib import Path

from serial.tools import list_ports
from serial.tools.list_ports_common import ListPortInfo

from acquire.errors import Finding, Refused

FDCANUSB_IDS = ((0x0483, 0x5740), (0x1209, 0x2323))
SYS_NET = Path("/sys/class/net")


@dataclass(frozen=True)
class Adapter:
    name: str  # A tty's real path, or a python-can channel.
    interface: str = "fdcanusb"
    usb_serial: str | None = None
    usb_id: str | None = None
    tty: str | None = None  # The serial side, which a CAN interface may have as well.

    @property
    def is_tty(self) -> bool:
        return self.interface == "fdcanusb"

    @property
    def key(self) -> str:
        """One adapter can be a tty and a CAN interface at once. Only its USB serial number tells."""
        return f"usb:{self.usb_serial}" if self.usb_serial else f"{self.interface}:{self.name}"


def usb_serial_ports() -> list[ListPortInfo]:
    return sorted(port for port in list_ports.comports() if port.vid is not None)


def attached_fdcanusbs() -> list[Adapter]:
    # Neither USB id belongs to mjbots alone.
    return [
        Adapter(port.device, "fdcanusb", port.serial_number, f"{port.vid:04x}:{port.pid:04x}", port.device)
        for port in usb_serial_ports()
        if (port.vid, port.pid) in FDCANUSB_IDS and (port.manufacturer, port.product) == ("mjbots", "fdcanusb")
    ]


def tty_adapter(port: Path) -> Adapter:
    path = os.path.realpath(port)
    attached = () if path.startswith("/dev/pts/") else attached_fdcanusbs()
    return next((adapter for adapter in attached if adapter.name == path), Adapter(path, tty=path))


def can_adapter(channel: str, interface: str) -> Adapter:
    serial_file = SYS_NET / channel / "device/../serial"
    if interface != "socketcan" or not serial_file.is_file():
        return Adapter(channel, interface)
    serial = serial_file.read_text().strip()
    twin = next((adapter for adapter in attached_fdcanusbs() if adapter.usb_serial == serial), Adapter(""))
    return Adapter(channel, interface, serial, twin.usb_id, twin.tty)


def choose_adapter(port: Path | None, channel: str | None, interface: str | None) -> Adapter:
    if port:
        return tty_adapter(port)
    if channel:
        return can_adapter(channel, interface or "socketcan")
    attached = attached_fdcanusbs()
    if not attached:
        remedy = "Plug one in, or name it with --port or --channel. With no hardware, use --dry-run."
        raise Refused(Finding("no_adapter", "No fdcanusb is attached.", remedy))
    if len(attached) > 1:
        names = ", ".join(f"{adapter.name} (serial {adapter.usb_serial})" for adapter in attached)
        raise Refused(Finding("many_adapters", f"Several fdcanusbs are attached: {names}.", "Pick one with --port."))
    return attached[0]
