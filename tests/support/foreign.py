"""Other people's logs, made up: a plant that shares no code with the model, and a writer for each format."""

import functools
import json
import math
import pickle
import struct
import zipfile

import numpy as np

KP, KD, INERTIA, COULOMB, VISCOUS = 30.0, 1.2, 0.02, 0.25, 0.08
STEP_S = 2.5e-4


def path_at(t_s, phase):
    """A position and its velocity."""
    waves = [(0.5, 1.9), (0.15, 6.1), (0.03, 17.0)]
    return (
        sum(size * (np.sin(rate * t_s + phase) - math.sin(phase)) for size, rate in waves),
        sum(size * rate * np.cos(rate * t_s + phase) for size, rate in waves),
    )


def stepped(speed, torque, friction, inertia):
    speed += torque / inertia * STEP_S
    return math.copysign(max(0.0, abs(speed) - friction / inertia * STEP_S), speed)


@functools.cache
def pd_log(
    seconds=4.0,
    phase=0.0,
    seed=0,
    every=20,
    weak_from_s=math.inf,
    gravity=0.0,
    heavier_from_s=math.inf,
    tight_at=math.inf,
):
    """A PD loop that follows a smooth setpoint. From `weak_from_s`, for 0.3 s, it gives a tenth of what it asks for.

    From `heavier_from_s` its load is a quarter heavier. Within about 0.15 rad of `tight_at`, it rubs twice as hard.
    """
    times = np.arange(0, seconds, STEP_S)
    wanted, wanted_speed = path_at(times, phase)
    angle, speed, rows = 0.0, float(wanted_speed[0]), []
    for t, goal, goal_speed in zip(times.tolist(), wanted.tolist(), wanted_speed.tolist(), strict=True):
        asked = KP * (goal - angle) + KD * (goal_speed - speed)
        given = asked / 10 if weak_from_s < t < weak_from_s + 0.3 else asked
        rows.append((t, angle, speed, goal, goal_speed, given, asked))
        pull = gravity * math.sin(angle) * (1.25 if t > heavier_from_s else 1.0)
        friction = COULOMB * (1 + math.exp(-(((angle - tight_at) / 0.15) ** 2)))
        speed = stepped(speed, given - pull - VISCOUS * speed, friction, INERTIA)
        angle += speed * STEP_S
    log = dict(zip(("t", "q", "v", "goal", "goal_v", "torque", "asked"), np.array(rows[::every]).T, strict=True))
    noise = np.random.default_rng(seed).normal(size=(2, len(log["t"])))
    return log | {"q": log["q"] + 1e-4 * noise[0], "torque": log["torque"] + 0.01 * noise[1]}


def registers(log):
    turns = {"POSITION": "q", "VELOCITY": "v", "CONTROL_POSITION": "goal", "CONTROL_VELOCITY": "goal_v"}
    columns = {name: log[key] / math.tau for name, key in turns.items()}
    return {"TIME": log["t"], **columns, "TORQUE": log["torque"], "CONTROL_TORQUE": log["asked"]}


def write_table(path, columns, separator=",", decimal="."):
    def cell(value):
        return "" if value != value else str(value).replace(".", decimal)

    rows = zip(*(np.asarray(each).tolist() for each in columns.values()), strict=True)
    path.write_text("\n".join([separator.join(columns), *(separator.join(map(cell, row)) for row in rows)]) + "\n")
    return path


NM_PER_V, BACK_EMF, ROTOR = 0.11, 0.04, 0.002


def write_bam(path, kp=400, mass=0.3, phase=0.0, seconds=3.0, **top):
    """An XL330 that lets go of its arm for the last quarter."""
    angle = speed = goal = 0.0
    entries = []
    for step in range(round(seconds / STEP_S)):
        t, powered = step * STEP_S, step * STEP_S < 0.75 * seconds
        if step % 20 == 0:
            goal = 2 * float(path_at(t, phase)[0])
            seen = {"position": round(angle / 0.0015) * 0.0015, "speed": speed, "load": 0, "temp": 30}
            entries.append(seen | {"timestamp": t + 0.003, "goal_position": goal, "torque_enable": powered})
        volts = 7.4 * min(1.0, max(-1.0, kp * 0.002877 * (goal - angle)))
        torque = powered * (NM_PER_V * volts - BACK_EMF * speed) - mass * 9.81 * 0.1 * math.sin(angle) - 0.004 * speed
        speed = stepped(speed, torque, 0.02, ROTOR + mass * 0.01)
        angle += speed * STEP_S
    fields = {"mass": mass, "length": 0.1, "kp": kp, "vin": 7.4, "motor": "xl330", "entries": entries} | top
    path.write_text(json.dumps({key: value for key, value in fields.items() if value is not None}))
    return path


def write_pace(path, tensors, index=None):
    """As torch.save would, with each array's own strides."""

    def text(words):
        return b"X" + struct.pack("<I", len(words)) + words.encode()

    def numbers(values):
        return b"(" + b"".join(b"J" + struct.pack("<i", each) for each in values) + b"t"

    made = b"\x80\x02}("
    with zipfile.ZipFile(path, "w") as archive:
        for key, (name, values) in enumerate(tensors.items()):
            values = np.asarray(values).astype("<f4", order="K")
            archive.writestr(f"any/data/{key}", values.tobytes("A"))
            storage = b"(" + text("storage") + b"ctorch\nFloatStorage\n" + text(str(key)) + text("cpu") + b"K\0tQ"
            layout = b"K\0" + numbers(values.shape) + numbers(each // 4 for each in values.strides)
            hooks = b"\x89ccollections\nOrderedDict\n)R"
            made += text(name) + b"ctorch._utils\n_rebuild_tensor_v2\n(" + storage + layout + hooks + b"tR"
        archive.writestr("any/data.pkl", pickle.dumps(index) if index else made + b"u.")
    return path
