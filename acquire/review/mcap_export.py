"""Runs as MCAP, which Foxglove and PlotJuggler open: JSON messages on the wall clock, in SI units at the joint."""

import base64
import heapq
import io
import json
import math
from collections.abc import Iterator, Mapping, Sequence
from importlib import metadata
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from mcap.writer import Writer
from numpy.typing import NDArray
from PIL import Image

from acquire.evidence.frames import read_frames
from acquire.evidence.record import marks
from acquire.review.export import SAMPLE_SCHEMA, sample_columns
from acquire.review.ledger import Entry

_JPEG_QUALITY = 90
_STAMP = {"type": "object", "properties": {"sec": {"type": "integer"}, "nsec": {"type": "integer"}}}
_IMAGE = {"timestamp": _STAMP, "frame_id": {"type": "string"}, "format": {"type": "string"}}
_IMAGE |= {"data": {"type": "string", "contentEncoding": "base64"}}
_TYPES = {"f": "number", "O": "string", "b": "boolean"}
_CHUNK_ROWS = 20_000


class _Message(NamedTuple):
    wall_ns: int
    channel: int
    sequence: int
    fields: dict[str, Any]


def write_mcap(entries: Sequence[Entry], file: BinaryIO) -> None:
    """One run, the axes of a group, or an imported log. That has no wall clock, and so starts at 0."""
    writer = Writer(file)
    writer.start(library=f"acquire {metadata.version('moteus-acquire')}")
    streams, walls_s = [], list[float]()
    for entry in entries:
        if entry.is_imported:
            topic, columns = entry.record["motor"], dict(entry.load_imported().raw)
        else:
            topic, columns = f"can{entry.record['can_id']}", sample_columns(entry.load())
        times_s = columns.pop("wall") if "wall" in columns else columns["t_s"]
        types = {name: {"type": _TYPES.get(values.dtype.kind, "integer")} for name, values in columns.items()}
        streams.append(_samples(_channel(writer, topic, SAMPLE_SCHEMA, types), times_s, columns))
        walls_s += times_s.min(), times_s.max()
        writer.add_metadata(topic, {"run": entry.label, "verdict": entry.verdict.name, "marks": marks(entry.record)})
    films = list(dict.fromkeys(film for entry in entries for film in entry.filmed_by if film.has_data))
    for number, film in enumerate(films):
        channel = _channel(writer, f"camera{number + 1 if number else ''}", "foxglove.CompressedImage", _IMAGE)
        streams.append(_frames(channel, film, min(walls_s), max(walls_s)))
    for files in (entry.files for entry in (*entries, *films)):
        first_ns = _ns(min(walls_s))
        writer.add_attachment(first_ns, first_ns, files.json.name, "application/json", files.json.read_bytes())
    for wall_ns, channel, sequence, fields in heapq.merge(*streams):
        writer.add_message(channel, wall_ns, json.dumps(fields, separators=(",", ":")).encode(), wall_ns, sequence)
    writer.finish()  # type: ignore[no-untyped-call]


def _ns(wall_s: float) -> int:
    return round(wall_s * 1e6) * 1000  # A float holds no finer a time.


def _channel(writer: Writer, topic: str, schema: str, properties: Mapping[str, Any]) -> int:
    """PlotJuggler skips a channel that has no schema."""
    text = json.dumps({"title": schema, "type": "object", "properties": properties})
    return writer.register_channel(f"/{topic}", "json", writer.register_schema(schema, "jsonschema", text.encode()))


def _samples(channel: int, times_s: NDArray[Any], columns: Mapping[str, NDArray[Any]]) -> Iterator[_Message]:
    """JSON has no NaN, so what was not sampled is left out."""
    for start in range(0, len(times_s), _CHUNK_ROWS):
        lines = (line[start : start + _CHUNK_ROWS].tolist() for line in (times_s, *columns.values()))
        for row, (wall_s, *values) in enumerate(zip(*lines, strict=True), start):
            fields = zip(columns, values, strict=True)
            known = {name: value for name, value in fields if not isinstance(value, float) or math.isfinite(value)}
            yield _Message(_ns(wall_s), channel, row, known)


def _frames(channel: int, film: Entry, first_s: float, last_s: float) -> Iterator[_Message]:
    with np.load(film.files.npz) as npz:
        walls_s = npz["wall"]
    during = np.flatnonzero((walls_s >= first_s) & (walls_s <= last_s)).tolist()
    for index, picture in zip(during, read_frames(film.files.npz, during), strict=True):
        Image.fromarray(picture[..., ::-1]).save(jpeg := io.BytesIO(), "jpeg", quality=_JPEG_QUALITY)
        sec, nsec = divmod(wall_ns := _ns(walls_s[index]), 10**9)
        fields = {"timestamp": {"sec": sec, "nsec": nsec}, "frame_id": "camera", "format": "jpeg"}
        yield _Message(wall_ns, channel, index, fields | {"data": base64.b64encode(jpeg.getvalue()).decode()})
