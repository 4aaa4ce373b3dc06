"""A pty that answers every frame at once, with boards that sit wherever they are told to."""

import contextlib
import os
import signal
import struct
import time
import tty

from acquire.processes import ask_for_realtime, fork_detached

_STATE = bytes.fromhex("2c0401") + bytes(16) + b"\x2e\x0d" + struct.pack("<2f", 24, 30) + bytes.fromhex("210f00 2e38")
_REPLIES = {
    mode: (bytes([0x21, 0, mode]) + _STATE + bytes(8) + b"\x29\x70" + bytes(4)).ljust(64, b"\x50").hex().encode()
    for mode in (0, 10)
}


def _serve(master):
    ask_for_realtime()
    modes = [0] * 128
    while True:
        for line in os.read(master, 4096).splitlines():
            if not line.startswith(b"can send"):
                os.write(master, b"ERR unknown command\r\n")
                continue
            _, _, identifier, payload, *_ = line.split()
            identifier = int(identifier, 16)
            answer = (identifier & 0x7F) << 8 | identifier >> 8 & 0x7F
            os.write(master, b"OK\r\nrcv %04X %b e B F r x-1\r\n" % (answer, _REPLIES[modes[identifier & 0x7F]]))
            if payload.startswith(b"0100"):
                modes[identifier & 0x7F] = int(payload[4:6], 16)


@contextlib.contextmanager
def responder():
    master, slave = os.openpty()
    tty.setraw(slave)
    pid = fork_detached(lambda: _serve(master))
    time.sleep(0.05)
    try:
        yield os.ttyname(slave)
    finally:
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)
        os.close(master)
        os.close(slave)
