"""Real pyrealsense2, fed by a software device. The camera's process is a fork, so patches reach it."""

import contextlib
import hashlib
import json
import os
import shutil
import signal
import subprocess
import time

import numpy as np
import psutil
import pytest

from acquire.camera import capture, holders, process
from acquire.evidence import frames, naming, recording
from acquire.sim import camera as sim_camera
from tests.support.bench import once_moving, write_station
from tests.support.camera import attach_fake_camera, the_camera
from tests.support.rig import HostStalled, is_gone, on_a_rig, program, until
from tests.support.wire import assert_ends_with_confirmed_stop, motion

SMALL = ("--width", 320, "--height", 240)


@pytest.fixture(autouse=True)
def camera(request):
    with the_camera(alone="viewer" in request.node.name):
        yield


@pytest.fixture
def record(bench):
    return lambda *more, seconds=1: bench.acquire(
        "record", "--dry-run", "--fast", "--duration-s", seconds, *SMALL, *more
    )


def in_the_cameras_process(monkeypatch, change):
    """`change` is given pyrealsense2's user, which the tests' own process never loads."""
    child = process.CameraProcess._child

    def changed(*arguments):
        from acquire.camera import realsense

        change(realsense)
        child(*arguments)

    monkeypatch.setattr(process.CameraProcess, "_child", changed)


def test_a_clean_recording(record):
    outcome = record("--name", "plate", "--exposure-us", 2000)
    facts, arrays, npz = outcome.record, outcome.rows, outcome.paths[0].with_suffix(".npz")
    assert (outcome.exit, outcome.result["runs"][0]["verdict"], facts["type"]) == (0, "usable", "recording")
    assert (arrays["frames"].shape, arrays["frames"].dtype) == ((30, 240, 320, 3), np.uint8)
    assert np.diff(arrays["wall"]) == pytest.approx(1 / 30, abs=0.003)
    assert arrays["arrival_wall"] - arrays["wall"] == pytest.approx(0.022, abs=0.005)
    assert (set(np.diff(arrays["frame_number"])), set(arrays["timestamp_domain"])) == ({1}, {"global_time"})
    assert facts["npz_sha256"] == hashlib.sha256(npz.read_bytes()).hexdigest()
    assert (facts["exposure"], facts["camera"]["serial_number"]) == ({"auto": False, "us": 2000}, "SIMULATED")
    assert (facts["intrinsics"]["fx"], facts["intrinsics"]["coeffs"][0]) == pytest.approx((304, -0.055))
    assert np.array_equal(list(frames.read_frames(npz)), arrays["frames"])
    assert arrays["frames"].std(axis=(1, 2, 3)).min() > 20
    assert len({frame.tobytes() for frame in arrays["frames"]}) == 30
    assert sorted(path.name for path in npz.parent.iterdir()) == ["plate.json", "plate.npz"]
    assert record("--name", "plate").exit == 2


def test_drops_are_counted_and_placed(record):
    outcome = record("--inject", "camera-drop@0.31+0.1,camera-drop@0.71+0.03")
    timing = outcome.record["timing"]
    assert (outcome.exit, timing["frames"], timing["dropped_frames"], "4 dropped" in outcome.screen) == (0, 26, 4, True)
    assert [gap["dropped"] for gap in timing["gaps"]] == [3, 1]


def test_a_stall_keeps_what_was_taken(record):
    outcome = record("--inject", "camera-stall@0.51", seconds=3)
    assert (outcome.exit, outcome.reason, len(outcome.rows["frames"])) == (4, "camera", 16)


def test_a_stop_that_hangs_loses_nothing(record, monkeypatch):
    monkeypatch.setattr(process, "_STOPS_WITHIN_S", 0.2)
    in_the_cameras_process(monkeypatch, lambda module: setattr(module.ColourStream, "close", lambda _: time.sleep(999)))
    outcome = record()
    assert (outcome.exit, len(outcome.rows["frames"])) == (0, 30)


@pytest.mark.parametrize(
    ("trouble", "words"), [(lambda: time.sleep(999), "hangs"), (lambda: os.kill(os.getpid(), 9), "died")]
)
def test_a_library_that_hangs_or_crashes_loses_nothing(record, monkeypatch, trouble, words):
    store = capture._Take.store
    monkeypatch.setattr(process, "HUNG_AFTER_S", 1.5)
    monkeypatch.setattr(
        capture._Take, "store", lambda take, frame: trouble() if take.count == 7 else store(take, frame)
    )
    outcome = record()
    assert (outcome.exit, words in outcome.error, len(outcome.rows["frames"])) == (4, True, 7)


def test_the_disk_is_checked_first_and_never_filled(record, monkeypatch):
    store = capture._Take.store

    def filling(take, frame):
        recording.RESERVE_BYTES = 10**18 * (take.count == 9)
        store(take, frame)

    monkeypatch.setattr(capture._Take, "store", filling)
    outcome = record()
    assert (outcome.exit, outcome.reason, len(outcome.rows["wall"])) == (4, "storage", 9)
    monkeypatch.setattr(naming, "free_bytes", lambda _: 400e6)
    assert record(seconds=60).codes == ["disk"]


@pytest.fixture
def no_context(monkeypatch, tmp_path):
    """A camera is attached, and making a context would be the end of the camera's process."""
    monkeypatch.setattr(holders, "DEV", tmp_path / "dev")
    in_the_cameras_process(monkeypatch, lambda module: setattr(module.rs, "context", lambda _: os._exit(1)))
    return attach_fake_camera(tmp_path, speed="480")


@contextlib.contextmanager
def running(command, **options):
    with subprocess.Popen(command, **options) as other:
        try:
            yield other
            assert other.poll() is None
        finally:
            other.kill()


@pytest.mark.parametrize("node", [0, 1])
def test_a_holder_is_named_and_left_alone(bench, no_context, node):
    with no_context[node].open() as held, running(["sleep", "999"], stdin=held) as holder:
        held.close()
        outcome, examined = bench.acquire("record"), bench.acquire("doctor", "--port", "absent")
    assert (outcome.exit, outcome.codes, f"pid {holder.pid} (sleep 999)" in outcome.error) == (3, ["camera_busy"], True)
    assert {"camera_busy", "camera_usb2"} <= set(examined.codes)


def test_a_running_viewer_is_named_and_left_alone(bench, no_context, tmp_path):
    with running([shutil.copy(shutil.which("sleep"), tmp_path / "realsense-viewer"), "999"]) as viewer:
        outcome = bench.tape("--camera")
    assert (outcome.exit, f"pid {viewer.pid}" in outcome.error, motion(outcome.wire)) == (3, True, [])


def test_another_cameras_holder_is_no_reason_to_refuse(no_context, tmp_path):
    with (tmp_path / "dev/video0").open() as held, running(["sleep", "999"], stdin=held):
        assert list(holders.access_findings()) == []


def test_no_permission(bench, no_context, monkeypatch):
    monkeypatch.setattr(os, "access", lambda path, _: path != no_context[0])
    outcome = bench.acquire("record")
    assert (outcome.codes, "70-realsense.rules" in outcome.error) == (["camera_permission"], True)


def test_no_camera_a_wrong_serial_and_a_profile_that_usb_2_lacks(record, monkeypatch):
    assert "Attached: SIMULATED" in record("--serial", "123").error
    assert record("--fps", 25).codes == ["camera_profile"]
    assert "Use 33333 or less" in record("--exposure-us", 40000).error
    monkeypatch.setattr(sim_camera, "USB", "2.1")
    assert record("--fps", 90).codes == ["camera_usb2"]
    monkeypatch.setattr(sim_camera.SimCamera, "plug_in", lambda *_: None)
    assert record().codes == ["no_camera"]


def test_a_holder_that_cannot_be_seen_shows_when_the_stream_starts(record, monkeypatch):
    def busy(_):
        raise RuntimeError("xioctl(VIDIOC_S_FMT) failed, errno=16 Last Error: Device or resource busy")

    in_the_cameras_process(monkeypatch, lambda module: setattr(module.rs, "pipeline", busy))
    assert record().codes == ["camera_busy"]


def test_each_run_is_filmed_from_before_until_after(bench):
    outcome = bench.run("sine", "--freq-hz", 4, "--cycles", 1, "--repeat", 2, "--camera")
    assert outcome.exit == 0
    for path, run in zip(outcome.paths, outcome.records, strict=True):
        film = json.loads(path.with_name(run["camera"]).read_text())
        assert (film["run"], film["status"], film["timing"]["dropped_frames"]) == (path.name, "complete", 0)
        filmed, moved = (np.load(path.with_suffix(ending))["wall"] for ending in (".camera.npz", ".npz"))
        assert filmed[0] + 0.3 < moved[0] < moved[-1] < filmed[-1] - 0.3


def test_a_run_that_never_starts_leaves_no_recording(bench, monkeypatch):
    start = process.CameraProcess.start
    monkeypatch.setattr(process.CameraProcess, "start", lambda *given: start(*given) or signal.raise_signal(2))
    outcome = bench.tape("--camera")
    assert (outcome.exit, motion(outcome.wire), list(outcome.paths[0].parent.glob("*camera*"))) == (130, [], [])


def test_an_unconfirmed_stop_does_not_wait_for_the_recording(bench):
    outcome = bench.tape("--camera", on_frame=once_moving(0.1, lambda adapter: setattr(adapter, "loss_share", 1)))
    assert (outcome.exit, "acquire recover" in outcome.error) == (5, True)
    assert len(bench.acquire("recover", "evidence").rows["frames"]) > 0


@on_a_rig
def test_a_camera_that_fails_in_mid_run_aborts_it(rig):
    write_station(rig.stations, 14)
    outcome = rig.finish(rig.start("tape", "--camera", "--inject", "camera-stall@1"))
    if outcome.codes == ["camera_failed"]:
        raise HostStalled
    assert (outcome.exit, outcome.reason, outcome.record["stop_confirmed"]) == (4, "camera", True)
    assert len(np.load(outcome.paths[0].with_suffix(".camera.npz"))["wall"]) > 0


def test_in_virtual_time_too_a_failed_camera_fails_the_command(bench):
    outcome = bench.tape("--camera", "--repeat", 2, "--inject", "camera-stall@1")
    assert (outcome.exit, outcome.records[1]["status"]) == (4, "skipped")
    assert_ends_with_confirmed_stop(outcome.wire)


def start_recording(rig):
    started = rig.spawn([*program(), "record", "--dry-run", *SMALL, "--out", rig.out, "--json"])
    until(lambda: started.poll() or sum(path.stat().st_size for path in rig.out.glob("*.frames")) > 11 * 230400)
    return started


@on_a_rig
def test_ctrl_c_is_a_normal_end(rig):
    os.killpg((started := start_recording(rig)).pid, signal.SIGINT)
    outcome = rig.finish(started)
    assert (outcome.exit, outcome.record["status"], len(outcome.rows["frames"]) > 10) == (0, "complete", True)


@pytest.mark.parametrize("both", [False, True])
@on_a_rig
def test_after_a_kill_recover_restores_frames_and_times(rig, both):
    supervisor = psutil.Process(start_recording(rig).pid)
    (child,) = supervisor.children()
    for each in [supervisor, child][: 1 + both]:
        each.kill()
    until(lambda: is_gone(child) and is_gone(supervisor))
    outcome = rig.acquire("recover", rig.out)
    assert (outcome.exit, outcome.reason) == (0, "killed")
    assert len(outcome.rows["frames"]) == len(outcome.rows["wall"]) == outcome.record["timing"]["frames"] >= 10
    assert all(frame.std() > 20 for frame in outcome.rows["frames"])


WITHOUT_EXTRAS = "import sys; sys.modules.update(dict.fromkeys(['pyrealsense2', 'cv2', 'scipy', 'mujoco', 'jinja2']))"


def test_the_base_install_moves_motors_and_says_what_a_recording_needs():
    def acquire(*arguments):
        return subprocess.run([*program(WITHOUT_EXTRAS), *arguments], capture_output=True, text=True)

    assert acquire("sine", "--can-id=14", "--freq-hz=4", "--dry-run", "--fast").returncode == 0
    refused = acquire("record")
    assert (refused.returncode, "pip install '.[record]'" in refused.stderr) == (3, True)
