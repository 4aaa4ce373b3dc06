"""The simulated boards on a python-can bus, behind a CAN controller as strict as a real one."""

import contextlib
import threading
import time

import can

from acquire.protocol.frames import FD_LENGTHS


@contextlib.contextmanager
def boards_on(bus_options, boards, seen):
    done = threading.Event()

    def serve(bus):
        while not done.is_set():
            message = bus.recv(0.005)
            for board in boards:
                board.advance(time.monotonic())
            if message is None or message.is_error_frame:
                continue
            seen.append(message)
            assert message.is_fd
            assert message.dlc in FD_LENGTHS
            for board in boards:
                identifier = message.arbitration_id
                if board.hears(identifier) and (
                    reply := board.handle(identifier, bytes(message.data), time.monotonic())
                ):
                    extended = reply[0] >= 0x800
                    bus.send(can.Message(arbitration_id=reply[0], data=reply[1], is_extended_id=extended, is_fd=True))

    with can.Bus(**bus_options, fd=True, ignore_config=True) as bus:
        thread = threading.Thread(target=serve, args=(bus,))
        thread.start()
        try:
            yield bus
        finally:
            done.set()
            thread.join()
