"""Rendered recordings of any motion, for the cases that a dry run's camera does not show."""

import datetime
import math

import numpy as np

from acquire.evidence import frames
from acquire.evidence.files import RunFiles, file_sha256
from acquire.evidence.record import FORMAT, write_record
from acquire.evidence.recording import STAMP_DTYPE, recording_figures
from acquire.sim.scene import DISTORTION, TagScene


def film(path, runs, tags, angles_rad, *, size=(320, 240), fps=30, seed=0, kept=None, spoil=None):
    """Cover the runs. `angles_rad(wall)` gives each tag's angle, `kept(t_s)` drops frames, `spoil(t_s, picture)`."""
    first, last = min(run.raw["wall"][0] for run in runs) - 0.2, max(run.raw["wall"][-1] for run in runs) + 0.2
    numbers = [number for number in range(math.ceil((last - first) * fps)) if not kept or kept(number / fps)]
    stamps = np.zeros(len(numbers), STAMP_DTYPE)
    stamps["frame_number"], stamps["timestamp_domain"] = numbers, "global_time"
    exposed = first + stamps["frame_number"] / fps
    stamps["wall"] = exposed + np.random.default_rng(seed).normal(0, 0.0003, len(numbers))
    stamps["arrival_wall"], stamps["timestamp_ms"] = exposed + 0.02, stamps["wall"] * 1000
    scene, files = TagScene(tags, *size, seed), RunFiles.beside(path)
    with files.npz.open("wb") as file:
        for index, wall in enumerate(exposed):
            picture = scene.picture(angles_rad(wall))
            if spoil:
                spoil(wall - first, picture)
            frames.write_frame(file.fileno(), index, picture)
    frames.seal(files.npz, (len(stamps), *size[::-1], 3), {name: stamps[name] for name in STAMP_DTYPE.names})
    started = datetime.datetime.fromtimestamp(first).astimezone().isoformat()
    lens = {"fx": scene.focal_px, "fy": scene.focal_px, "ppx": scene.centre_px[0], "ppy": scene.centre_px[1]}
    record = {"format": FORMAT, "type": "recording", "name": files.name, "kind": "record", "run": None, "can_id": None}
    record |= {"note": "", "command_id": files.name, "planned": started, "started": started, "simulated": True}
    record |= {"status": "complete", "abort": None, "npz_sha256": file_sha256(files.npz)}
    record["stream"] = {"width": size[0], "height": size[1], "fps": fps}
    record["intrinsics"] = lens | {"coeffs": DISTORTION, "model": "inverse_brown_conrady"}
    write_record(files.json, record | {"timing": recording_figures(stamps, fps)})
    return files.json


def shaft_of(run, *, ratio=1.0, latency_s=0.042, start_rad=0.0):
    """An output with no play, as a function of wall time."""
    answered = np.isfinite(run.position_rad)
    wall = (run.raw["wall"] + (run.raw["t_reply_s"] - run.t_s) / 2)[answered]
    angle_rad = run.position_rad[answered]
    return lambda now: start_rad + ratio * np.interp(now - latency_s, wall, angle_rad)
