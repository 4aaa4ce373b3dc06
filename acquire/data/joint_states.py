"""Reading the `sensor_msgs/JointState` topics of a bag's file."""

import array
import collections
import json
import math
import sqlite3
import struct
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from mcap.exceptions import McapError
from mcap.reader import make_reader
from rosbags.rosbag2 import Reader, ReaderError
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_typestore
from zstandard import ZstdError

from acquire.data.reading import check_rows
from acquire.errors import BadInput
from acquire.plan.tape import Floats
from acquire.review.export import SAMPLE_SCHEMA

_TYPE = "sensor_msgs/msg/JointState"
_COLUMNS = 5
_DAMAGE = McapError, ReaderError, SerdeError, ZstdError, sqlite3.Error, struct.error
_MALFORMED = AssertionError, LookupError, TypeError, ValueError, OSError, MemoryError, RuntimeError


class _State(NamedTuple):
    stamp_s: float
    names: Sequence[str]
    lines: Sequence[Sequence[float]]  # The positions, the velocities and the efforts. Each may be empty.


def topics_in(path: Path) -> dict[str, dict[str, Floats]]:
    """By topic and by joint: rows of the stamp, the time of logging, the position, the velocity and the effort.

    A topic that does not name each of its values has the joint "".
    """
    rows: dict[str, dict[str, array.array[float]]] = collections.defaultdict(dict)
    with path.open("rb") as file:
        messages = _from_sqlite(path) if file.read(6) == b"SQLite" else _from_mcap(path)
    try:
        for topic, logged_ns, (stamp_s, names, lines) in messages:
            if any(len(line) not in (0, len(names)) for line in lines):
                rows[topic][""] = array.array("d")
                continue
            for at, joint in enumerate(names):
                own = rows[topic].setdefault(joint, array.array("d"))
                own.extend((stamp_s, logged_ns / 1e9, *(line[at] if len(line) else math.nan for line in lines)))
                check_rows(path, len(own) // _COLUMNS)
    except (*_DAMAGE, *_MALFORMED) as error:
        raise BadInput(
            f"{path} is no whole bag: {error or type(error).__name__}. If its recorder was killed, mend it with "
            "`mcap recover` or `ros2 bag reindex`."
        ) from error
    return {
        topic: {joint: np.reshape(own, (-1, _COLUMNS)) for joint, own in joints.items()}
        for topic, joints in rows.items()
    }


def _from_mcap(path: Path) -> Iterator[tuple[str, int, _State]]:
    decoders = {
        "cdr": get_typestore(Stores.LATEST).deserialize_cdr,
        "ros1": get_typestore(Stores.ROS1_NOETIC).deserialize_ros1,
    }
    with path.open("rb") as file:
        reader, topics = make_reader(file, validate_crcs=True), None
        if (summary := reader.get_summary()) and summary.channels:  # Then the chunks of other topics are not unpacked.
            names = {number: schema.name for number, schema in summary.schemas.items()}
            if SAMPLE_SCHEMA in names.values():
                raise BadInput(f"{path} is acquire's own export. Give the run's own files to acquire scorecard.")
            topics = [
                channel.topic for channel in summary.channels.values() if _is_joint_state(names.get(channel.schema_id))
            ]
        for schema, channel, message in reader.iter_messages(topics) if topics != [] else ():
            if schema and _is_joint_state(schema.name):
                if (encoding := channel.message_encoding) not in (*decoders, "json"):
                    raise BadInput(f"{path}: {channel.topic} is in {encoding}. Record it as CDR, ROS 1 or JSON.")
                state = (
                    _of_json(json.loads(message.data))
                    if encoding == "json"
                    else _of(decoders[encoding](message.data, _TYPE))
                )
                yield channel.topic, message.log_time, state


def _from_sqlite(path: Path) -> Iterator[tuple[str, int, _State]]:
    types = get_typestore(Stores.LATEST)
    with Reader(path) as reader:
        connections = [connection for connection in reader.connections if _is_joint_state(connection.msgtype)]
        for connection, logged_ns, content in reader.messages(connections) if connections else ():
            yield connection.topic, logged_ns, _of(types.deserialize_cdr(content, _TYPE))


def _is_joint_state(schema: str | None) -> bool:
    return schema in (_TYPE, "sensor_msgs/JointState")


def _of(message: Any) -> _State:
    stamp, lines = message.header.stamp, (message.position, message.velocity, message.effort)
    return _State(stamp.sec + stamp.nanosec / 1e9, message.name, [line.tolist() for line in lines])


def _of_json(message: dict[str, Any]) -> _State:
    stamp = message.get("header", {}).get("stamp", {})
    lines = [np.array(message.get(key, ()), float).tolist() for key in ("position", "velocity", "effort")]
    return _State(stamp.get("sec", 0) + stamp.get("nanosec", stamp.get("nsec", 0)) / 1e9, message["name"], lines)
