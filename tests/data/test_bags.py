"""MCAP out, and bags of `sensor_msgs/JointState` in. The bags are written by the libraries, and none of ours."""

import base64
import io
import json
from pathlib import Path

import numpy as np
import pytest
from mcap.reader import make_reader
from mcap.writer import Writer
from PIL import Image
from rosbags.rosbag2 import StoragePlugin
from rosbags.rosbag2 import Writer as BagWriter
from rosbags.typesys import Stores, get_typestore

import acquire
from tests.support import DOCS
from tests.support.camera import require_libraries

TYPE, TYPES, EPOCH_S = "sensor_msgs/msg/JointState", get_typestore(Stores.LATEST), 1.8e9
SINE = "sine", "--cycles", 1, "--freq-hz", 2, "--amplitude-rad", 0.05, "--rate-hz", 100
T_S = np.arange(0, 2, 0.005)
GAINS = "--kp-nm-rad", 20, "--kd-nm-s-rad", 0.5


def read_mcap(path):
    with Path(path).open("rb") as file:
        reader, topics = make_reader(file, validate_crcs=True), {}
        for schema, channel, message in reader.iter_messages(log_time_order=False):
            fields = json.loads(message.data, parse_constant=pytest.fail)
            assert set(fields) <= set(json.loads(schema.data)["properties"])
            assert message.publish_time == message.log_time
            topics.setdefault(channel.topic, []).append(fields | {"wall": message.log_time / 1e9})
        return topics, {attachment.name: attachment.data for attachment in reader.iter_attachments()}


def test_the_librarys_reader_gives_back_a_runs_samples_and_its_record(bench):
    (path,) = bench.run(*SINE, "--inject", "lose@0.2").paths
    (file,) = bench.acquire("export", path, "--format", "mcap").result["files"]
    (topics, attached), run = read_mcap(file["path"]), acquire.load(path)
    assert (list(topics), attached, np.isnan(run.position_rad).any()) == (
        ["/can14"],
        {path.name: path.read_bytes()},
        True,
    )
    for name in ("position_rad", "cmd_position_rad", "torque_nm", "t_s"):
        np.testing.assert_array_equal([row.get(name, np.nan) for row in topics["/can14"]], getattr(run, name))
    assert [row["wall"] for row in topics["/can14"]] == pytest.approx(run.raw["wall"], abs=2e-6)
    assert "acquire's own export" in bench.acquire("import", file["path"], "--name", "m", "--out", "logs").error


@pytest.mark.slow
def test_a_group_is_one_file_with_the_frames_that_were_filmed_meanwhile(bench):
    require_libraries("cv2")
    path = bench.run(*SINE, "--hold", 21, "--camera").paths[0]
    assert bench.acquire("export", path, "--together", "--out", "leg.mcap").exit == 0
    topics, attached = read_mcap("leg.mcap")
    assert (set(topics), len(attached)) == ({"/can14", "/can21", "/camera"}, 3)
    walls_s, first = [row["wall"] for row in topics["/can14"] + topics["/can21"]], topics["/camera"][0]
    during = [
        frame
        for frame in acquire.load_frames(path.with_suffix(".camera.json"))
        if min(walls_s) <= frame[0] <= max(walls_s)
    ]
    assert [row["wall"] for row in topics["/camera"]] == pytest.approx([wall_s for wall_s, _ in during], abs=2e-6)
    picture = np.array(Image.open(io.BytesIO(base64.b64decode(first["data"]))), float)
    assert np.abs(picture[..., ::-1] - during[0][1]).mean() < 3


def message(stamp_s, names, position, velocity=(), effort=()):
    stamp = TYPES.types["builtin_interfaces/msg/Time"](int(stamp_s), round(stamp_s % 1 * 1e9))
    lines = (np.array(line, float) for line in (position, velocity, effort))
    return TYPES.types[TYPE](TYPES.types["std_msgs/msg/Header"](stamp, ""), list(names), *lines)


def write_bag(path, messages, storage=StoragePlugin.MCAP):
    """Each is a topic, the time of logging, and a message."""
    with BagWriter(Path(path), version=9, storage_plugin=storage) as writer:
        text = writer.add_connection("/chatter", "std_msgs/msg/String", typestore=TYPES)
        writer.write(text, 1, TYPES.serialize_cdr(TYPES.types["std_msgs/msg/String"]("hello"), "std_msgs/msg/String"))
        topics = {
            topic: writer.add_connection(topic, TYPE, typestore=TYPES)
            for topic in dict.fromkeys(row[0] for row in messages)
        }
        for topic, logged_s, content in sorted(messages, key=lambda row: row[1]):
            writer.write(topics[topic], round(logged_s * 1e9), TYPES.serialize_cdr(content, TYPE))
    return path


def knee(command_topic="/joint_commands", late_s=0.0, *, stamped=True):
    """A knee that moves, a finger that does not, and commands at a quarter of the rate that name them the other way."""
    for row, t_s in enumerate(T_S):
        state = message(
            EPOCH_S + t_s, ["left/knee", "finger"], [np.sin(3 * t_s), 0.1], [3 * np.cos(3 * t_s), 0], [0, 0]
        )
        yield "/joint_states", EPOCH_S + t_s + 0.0004 * (row % 3), state
        if row % 4 == 0:
            sent_s = EPOCH_S + t_s + late_s
            yield (
                command_topic,
                sent_s,
                message(stamped * sent_s, ["finger", "left/knee"], [0.1, np.sin(3 * t_s + 0.05)]),
            )


def imported(bench, path, *flags):
    return bench.acquire("import", path, "--name", "leg", "--out", "logs", *GAINS, *flags)


@pytest.mark.parametrize("storage", list(StoragePlugin))
@pytest.mark.parametrize(("late_s", "stamped"), [(0.0, True), (0.002, True), (0.002, False)])
def test_a_bag_gives_each_moving_joint_with_its_commands_at_their_own_moments(bench, storage, late_s, stamped):
    (path,) = imported(bench, write_bag("bag", list(knee(late_s=late_s, stamped=stamped)), storage)).paths
    log = acquire.load(path)
    assert (log.motor, "torque_nm" in log.raw) == ("leg_left_knee", False)
    assert log.position_rad == pytest.approx(np.sin(3 * log.t_s), abs=1e-4)
    changes = np.flatnonzero(np.abs(np.diff(log.cmd_position_rad)) > 0) + 1
    assert log.t_s[changes] == pytest.approx(T_S[4::4] + late_s, abs=1e-5)
    assert log.cmd_position_rad[changes] == pytest.approx(np.sin(3 * T_S[4::4] + 0.05))
    assert ("no stamps" in " ".join(log.record["assumptions"])) is not stamped


def test_an_mcap_of_json_messages_is_read_too(bench):
    with Path("log.mcap").open("wb") as file:
        writer = Writer(file)
        writer.start()
        schema = writer.register_schema("sensor_msgs/JointState", "jsonschema", b"{}")
        channel = writer.register_channel("joints", "json", schema)
        for t_s in T_S:
            fields = {"name": ["knee"], "position": [np.sin(3 * t_s)], "effort": [np.cos(3 * t_s)]}
            writer.add_message(channel, round(1e9 * t_s), json.dumps(fields).encode(), 0)
        writer.finish()
    log = acquire.load(bench.acquire("import", "log.mcap", "--name", "m", "--out", "logs").paths[0])
    assert (log.motor, log.torque_nm) == ("m", pytest.approx(np.cos(3 * T_S)))


@pytest.mark.parametrize(
    ("topic", "flags", "words"),
    [
        ("/policy_out", (), "Give --state-topic"),
        ("/policy_out", ("--command-topic", "policy_out"), None),
        ("/policy_out", ("--command-topic", "/policy"), "no sensor_msgs/JointState on /policy"),
        ("/joint_commands", ("--joint", "hip"), "but only left/knee, finger"),
    ],
)
def test_topics_and_joints_that_are_not_plain_are_asked_for(bench, topic, flags, words):
    error = imported(bench, write_bag("bag", list(knee(topic))), *flags).error
    assert words in error if words else error is None


def test_a_topic_with_no_names_is_refused_only_if_it_is_read(bench):
    bag = write_bag("bag", [*knee(), ("/gripper/state", EPOCH_S, message(EPOCH_S, [], [0.3]))])
    assert "does not name each" in imported(bench, bag, "--state-topic", "/gripper/state").error
    assert imported(bench, bag, "--state-topic", "/joint_states").exit == 0


def test_a_simulators_stamps_that_begin_at_zero_are_kept(bench):
    slowed = [
        ("/joint_states", EPOCH_S + 2 * t_s, message(t_s, ["knee"], [np.sin(3 * t_s)], [], [np.cos(3 * t_s)]))
        for t_s in T_S
    ]
    outcome = bench.acquire("import", write_bag("bag", slowed), "--name", "m", "--out", "logs")
    assert acquire.load(outcome.paths[0]).t_s[-1] == pytest.approx(T_S[-1], abs=0.01)


@pytest.mark.parametrize("storage", list(StoragePlugin))
@pytest.mark.parametrize("share", [0.02, 0.6])
def test_a_bag_that_was_cut_off_gets_one_message(bench, storage, share):
    (file,) = (file for file in Path(write_bag("bag", list(knee()), storage)).iterdir() if file.suffix != ".yaml")
    file.write_bytes(file.read_bytes()[: round(share * file.stat().st_size)])
    outcome = imported(bench, "bag")
    assert (outcome.exit, "is no whole bag" in outcome.error, Path("logs").exists()) == (2, True, False)


@pytest.mark.slow
def test_calibrate_finds_in_a_bag_what_it_finds_in_a_table(bench):
    require_libraries("mujoco, numba, scipy, jinja2")
    example = DOCS.parent / "examples/legs"
    table = np.genfromtxt(example / "log.csv", delimiter=",", names=True)
    joints = [name.removesuffix("_target_rad") for name in table.dtype.names if name.endswith("_target_rad")][::-1]
    topics = {"/joint_states": "position", "/joint_targets": "target"}
    messages = [
        (topic, t_s, message(t_s, joints, [row[f"{joint}_{what}_rad"] for joint in joints]))
        for row in table
        for topic, what in topics.items()
        if (t_s := EPOCH_S + row[0])
    ]
    frictions_nm = []
    for log in (example / "log.csv", write_bag("bag", messages)):
        flags = "--kp-nm-rad", 25, "--kd-nm-s-rad", 0.6, "--out", f"out{len(frictions_nm)}"
        result = bench.acquire("calibrate", example / "robot.xml", log, *flags).result
        frictions_nm.append([joint["terms"]["friction"]["value"] for joint in result["joints"]])
    assert frictions_nm[1] == pytest.approx(frictions_nm[0], rel=0.02)
