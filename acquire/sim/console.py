"""A board's text console, reached through the diagnostic tunnel."""

import struct
from collections.abc import Callable
from dataclasses import dataclass

from acquire.protocol.firmware import FAMILIES

_LONGEST_COMMAND = 99
_INPUT_BYTES = 128
_MOST_PER_POLL = 41
_OK = b"OK\r\n"
_REVISION = 8  # Of an r4.11.

_U8, _U32, _U64, _BOOL = b"\x04\x01", b"\x04\x04", b"\x04\x08", b"\x02"


@dataclass
class Telemetry:
    fields: dict[str, bytes]
    data: bytes

    def schema(self) -> bytes:
        named = (b"\0%c%b\0%b\0" % (len(name), name.encode(), kind) for name, kind in self.fields.items())
        return b"\x10\0" + b"".join(named) + bytes(5)


def identity_telemetry(version: int, serial_words: tuple[int, ...], family: str) -> dict[str, Telemetry]:
    fields = {"version": _U32, "serial_number": b"\x13\x03" + _U32, "model": _U32, "family": _U8, "hwrev": _U8}
    return {
        "firmware": Telemetry(
            fields, struct.pack("<I3iIBB", version, *serial_words, 0, FAMILIES.index(family), _REVISION)
        ),
        "git": Telemetry({"hash": b"\x13\x14" + _U8, "dirty": _BOOL, "timestamp": _U64}, bytes(29)),
    }


class SimConsole:
    def __init__(
        self,
        settings: dict[str, float],
        telemetry: dict[str, Telemetry],
        actions: dict[str, Callable[[], None]],
    ) -> None:
        """`actions` says what `conf set`, `conf write` and `d stop` do to the rest of the board."""
        self.history: list[str] = []
        self._settings = settings
        self._telemetry = telemetry
        self._actions = actions
        self._input = self._line = self._output = b""

    def write(self, data: bytes) -> None:
        self._input = (self._input + data)[:_INPUT_BYTES]
        self._work()

    def poll(self, most: int) -> bytes:
        count = min(most, _MOST_PER_POLL)
        data, self._output = self._output[:count], self._output[count:]
        self._work()
        return data

    def _work(self) -> None:
        # No command is taken until the last one's output has been polled away.
        while self._input and not self._output:
            piece, ended, self._input = self._input.partition(b"\n")
            self._line += piece
            if ended:
                line, self._line = self._line, b""
                if line.strip() and len(line) <= _LONGEST_COMMAND:
                    self.history.append(line.decode("latin-1").strip())
                    self._output = self._run(self.history[-1].split())

    def _run(self, words: list[str]) -> bytes:
        match words:
            case ["conf", "get", key]:
                return self._value(key) + b"\r\n" if key in self._settings else self._no_key(key)
            case ["conf", "enumerate", *groups]:
                keys = [key for key in self._settings if not groups or key.split(".")[0] == groups[0]]
                lines = b"".join(b"%b %b\r\n" % (key.encode(), self._value(key)) for key in keys)
                return lines + _OK if keys else b"ERR unknown group\r\n"
            case ["conf", "set", key, value]:
                return self._set(key, value)
            case ["conf", "write"] | ["d", "stop"]:
                self._actions[" ".join(words)]()
                return _OK
            case ["tel", "stop"]:
                return _OK
            case ["tel", "schema" | "get" | "fmt" as verb, name, *_]:
                return self._tel(verb, name)
        return b"ERR unknown command\r\n"

    def _value(self, key: str) -> bytes:
        value = self._settings[key]
        return b"%d" % value if isinstance(value, int) else b"%.6f" % value

    def _no_key(self, key: str) -> bytes:
        group = key.split(".")[0] + "."
        known = any(name.startswith(group) for name in self._settings)
        return b"ERR error reading\r\n" if known else b"ERR unknown group\r\n"

    def _set(self, key: str, value: str) -> bytes:
        if key not in self._settings:
            return self._no_key(key)
        try:
            self._settings[key] = type(self._settings[key])(float(value))
        except (ValueError, OverflowError):
            return b"ERR error setting\r\n"
        self._actions["conf set"]()
        return _OK

    def _tel(self, verb: str, name: str) -> bytes:
        if name not in self._telemetry:
            return b"ERR unknown name\r\n"
        if verb == "fmt":
            return _OK
        record = self._telemetry[name]
        word, body = (b"schema", record.schema()) if verb == "schema" else (b"emit", record.data)
        return b"%b %b\r\n%b%b" % (word, name.encode(), struct.pack("<I", len(body)), body)
