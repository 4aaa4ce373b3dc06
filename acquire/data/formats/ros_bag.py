"""`sensor_msgs/JointState` in an MCAP file, or in the SQLite file of a ROS 2 bag."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from acquire.data.import_flags import ImportFlags
from acquire.data.reading import MOST_MOTORS, Reading, moves_too
from acquire.errors import BadInput
from acquire.extras import needing
from acquire.plan.options import matching
from acquire.plan.tape import Floats
from acquire.plan.textfile import suggest

FORMAT = "joint_states"
LARGEST_BYTES = 50_000_000_000  # Its cameras are passed over, and only its rows count.
_COMMANDING = re.compile(r"cmd|command|target|goal|desired|setpoint|reference", re.IGNORECASE)
_MEASURED = "position_rad", "velocity_rad_s", "torque_nm"
_COMMANDED = "cmd_position_rad", "cmd_velocity_rad_s", "cmd_feedforward_nm"
_SAME_CLOCK_S = 1.0
Topic = Mapping[str, Floats]  # For each joint: rows of the stamp, the time of logging, position, velocity and effort.


def recognises(start: bytes) -> bool:
    return start.startswith((b"\x89MCAP", b"SQLite format 3\0"))


def files_of(path: Path) -> list[Path]:
    """A bag's folder stands for its files. Any other path stands for itself."""
    if not (path / "metadata.yaml").is_file():
        return [path]
    if not (files := sorted(file for file in path.iterdir() if file.suffix in (".mcap", ".db3"))):
        raise BadInput(f"The bag {path} has no .mcap or .db3 file. If they are compressed, run: unzstd {path}/*.zstd")
    return files


def read(path: Path, flags: ImportFlags) -> list[Reading]:
    with needing("mcap"):
        from acquire.data.joint_states import topics_in

    topics = topics_in(path)
    command = _chosen(
        path, topics, flags.command_topic, "command", [name for name in topics if _COMMANDING.search(name)]
    )
    others = [name for name in topics if name != command and not _COMMANDING.search(name)]
    if not (state := _chosen(path, topics, flags.state_topic, "state", others)):
        found = f"only {', '.join(topics)}. Name one with --state-topic" if topics else "no such topic. Record one"
        raise BadInput(f"{path} needs a sensor_msgs/JointState of what was measured, and has {found}.")
    if unnamed := next((topic for topic in (state, command) if topic and "" in topics[topic]), None):
        raise BadInput(f"{path}: a message on {unnamed} does not name each of its values. Publish their names.")
    states, commands = topics[state], topics[command] if command and command != state else {}
    notes = [f"The measurements are from {state}{f', and the commands from {command}' if commands else ''}."]
    joints = _joints(path, states, flags.joint, state)
    return [
        Reading(
            FORMAT,
            _channels(states[joint], commands.get(joint), own := [*notes]),
            own,
            joint=joint if len(states) > 1 else None,
            moved_with=[
                other for other in states if other != joint and moves_too(states[other][:, 2], states[joint][:, 2])
            ],
        )
        for joint in joints
    ]


def _chosen(path: Path, topics: Mapping[str, Topic], given: str | None, role: str, likely: list[str]) -> str | None:
    if given:
        if not (named := [name for name in topics if name.strip("/") == given.strip("/")]):
            raise BadInput(f"{path} has no sensor_msgs/JointState on {given}. {suggest(given, list(topics))}")
        return named[0]
    if len(likely) > 1:
        raise BadInput(f"{path} has several topics that may be the {role}: {', '.join(likely)}. Give --{role}-topic.")
    return next(iter(likely), None)


def _joints(path: Path, states: Topic, patterns: Sequence[str], topic: str) -> list[str]:
    """With no patterns, those that move."""
    if lacking := [name for name in patterns if name not in states and not set(name) & set("*?[")]:
        raise BadInput(f"{path} has no {', '.join(lacking)} on {topic}, but only {', '.join(states)}. Use those names.")
    named = [joint for pattern in patterns for joint in matching("joint", pattern, list(states))]
    moving = [joint for joint, rows in states.items() if np.nan_to_num(np.diff(rows[:, 2])).any()]
    if not 0 < len(joints := list(dict.fromkeys(named)) or moving) <= MOST_MOTORS:
        raise BadInput(f"{len(joints)} joints move in {path}, and 1 to {MOST_MOTORS} can be read. Choose with --joint.")
    return joints


def _channels(states: Floats, commands: Floats | None, notes: list[str]) -> dict[str, Floats]:
    """Commands keep their own moments, since a delay is measured from those."""
    measured_s, sent_s = _times_s(states, commands, notes)
    channels = {"t_s": measured_s} | dict(zip(_MEASURED, states[:, 2:].T, strict=True))
    for name in (name for name in _MEASURED[1:] if not np.nan_to_num(channels[name]).any()):
        del channels[name]  # A driver that measures none fills in zeros.
    if commands is None:
        return channels
    commands, sent_s = commands[order := np.argsort(sent_s, kind="stable")], sent_s[order]
    if np.isin(sent_s, measured_s).mean() >= 0.5:
        latest = np.searchsorted(sent_s, measured_s, "right") - 1
        return channels | dict(zip(_COMMANDED, np.where(latest >= 0, commands[latest, 2:].T, np.nan), strict=True))
    # A row of its own for each. The states stay in their order, so that a clock that goes back is still seen.
    rows = np.searchsorted(np.maximum.accumulate(measured_s), sent_s)
    channels = {name: np.insert(line, rows, sent_s if name == "t_s" else np.nan) for name, line in channels.items()}
    sent = (np.insert(np.full(len(states), np.nan), rows, line) for line in commands[:, 2:].T)
    return channels | dict(zip(_COMMANDED, sent, strict=True))


def _is_stamped(rows: Floats) -> bool:
    """A simulator's clock begins at 0, so a few may read that."""
    return bool(np.median(rows[:, 0]))


def _times_s(states: Floats, commands: Floats | None, notes: list[str]) -> tuple[Floats, Floats]:
    sent = states if commands is None else commands
    if not _is_stamped(states):
        notes.append("The measurements have no stamps, so all times are those of logging, which come unevenly.")
        return states[:, 1], sent[:, 1]
    ahead_s = states[:, 0] - states[:, 1]
    if _is_stamped(sent) and abs(np.median(sent[:, 0] - sent[:, 1]) - np.median(ahead_s)) < _SAME_CLOCK_S:
        return states[:, 0], sent[:, 0]
    notes.append("The commands have no stamps on that clock, so their times are those of logging. A delay may be off.")
    return states[:, 0], sent[:, 1] + (ahead_s.max() if abs(np.median(ahead_s)) > _SAME_CLOCK_S else 0.0)
