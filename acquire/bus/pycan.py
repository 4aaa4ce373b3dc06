"""A link over any python-can bus."""

import contextlib
import errno
from collections.abc import Iterator

import can

from acquire.bus.adapters import Adapter
from acquire.bus.link import LinkDown, Troubles
from acquire.clock import Clock
from acquire.errors import Finding, Refused

_FIRST_EXTENDED_ID = 0x800
_DOWN = (errno.ENETDOWN, errno.ENODEV, errno.ENXIO, errno.EBADF)
# The class bits of a SocketCAN error frame's id, gravest first.
_ERROR_CLASSES = (
    (0x40, "bus_off", "the CAN controller is bus-off"),
    (0x20, "error_frames", "no node acknowledges our frames"),
    (~0, "error_frames", "the CAN controller reports bus errors"),
)


class CanLink:
    def __init__(self, bus: can.BusABC, clock: Clock, *, bitrate_switch: bool = True) -> None:
        self.troubles = Troubles()
        self.most_in_flight = 1  # Nothing is known of what lies behind the driver.
        self._bitrate_switch = bitrate_switch
        self._bus = bus
        self._now = clock.now

    def take_over(self) -> None:
        """A frame is sent whole or not at all, so nothing is left to clean up."""

    def ask_status(self, deadline_s: float) -> None:
        """Error frames tell it unasked."""

    def restart_if_off(self, deadline_s: float) -> None:
        """Only the kernel can, and it does after the interface's restart-ms."""

    def send(self, arbitration_id: int, payload: bytes, deadline_s: float) -> bool:
        message = can.Message(
            arbitration_id=arbitration_id,
            is_extended_id=arbitration_id >= _FIRST_EXTENDED_ID,
            data=payload,
            is_fd=True,
            bitrate_switch=self._bitrate_switch,
        )
        try:
            self._bus.send(message, max(0.0, deadline_s - self._now()))
        except (can.CanError, OSError) as error:
            if (getattr(error, "error_code", None) or getattr(error, "errno", None)) in _DOWN:
                raise LinkDown(f"the CAN interface is down ({error})") from error
            self.troubles.note("blocked_writes", f"the transmit queue takes no frames ({error})")
            return False
        return True

    def receive(self, deadline_s: float) -> tuple[int, bytes] | None:
        while True:
            try:
                message = self._bus.recv(max(0.0, deadline_s - self._now()))
            except (can.CanError, OSError) as error:
                raise LinkDown(f"the CAN interface is down ({error})") from error
            if message is None:
                return None
            if message.is_error_frame:
                classes = message.arbitration_id or 1
                self.troubles.note(*next((kind, words) for bit, kind, words in _ERROR_CLASSES if classes & bit))
            elif not message.is_remote_frame:
                return message.arbitration_id, bytes(message.data)
            if self._now() >= deadline_s:
                return None


@contextlib.contextmanager
def opened_bus(adapter: Adapter, clock: Clock, *, bitrate_switch: bool) -> Iterator[CanLink]:
    try:
        # SocketCAN's timing belongs to the interface. Other drivers get theirs from python-can's own config.
        bus = can.Bus(adapter.name, adapter.interface, ignore_config=adapter.interface == "socketcan", fd=True)
    except Exception as error:  # Each driver has errors of its own.
        message = f"The {adapter.interface} channel {adapter.name} cannot be opened: {error}."
        raise Refused(Finding("no_adapter", message, "Check --channel and --interface.")) from error
    with bus:
        yield CanLink(bus, clock, bitrate_switch=bitrate_switch)
