"""What to run, or to import, for a class of motion."""

from pathlib import Path
from typing import Literal

from acquire.data.dataset import Dataset
from acquire.judge.classes import AS_IN_A_ROBOT, FAST, FAST_SHARE, REVERSING, SLOW, SOFT, SWING, Classifier
from acquire.planner.experiments import tests_of

_FIRST_SEED = 500


def how_to_run(dataset: Dataset, name: str, purpose: Literal["test", "measure", "train on"]) -> str:
    """A sentence, with the command if there is one."""
    if not (station := dataset.station):
        return f"To {purpose} it, import {_logs_of(name, Classifier.of(dataset).fast_rad_s, purpose == 'train on')}."
    if name in AS_IN_A_ROBOT:
        return f"To {purpose} it: {going_further(dataset)}"
    for test in tests_of(name, _FIRST_SEED * (1 + (purpose == "train on")) + len(dataset.entries)):
        tape, fast_rad_s = test.tape(station), FAST_SHARE * station.limits.max_speed_rad_s
        if tape and (name != FAST or tape.peak_speed_rad_s >= fast_rad_s):
            chosen = test.with_options(role="train") if purpose == "train on" else test
            return dataset.entries[-1].addressed(f"To {purpose} it: {chosen.command(station.can_id)}")
    return "No multisine within this station's limits reaches it. It would take more travel or more clearance."


def going_further(dataset: Dataset) -> str:
    """The command that takes a station to its limits. It adds to this evidence, if that lies where it keeps its own."""
    entry, can_id = dataset.entries[-1], dataset.key[0]
    out = entry.files.folder.parent if entry.files.folder.name == "evidence" else Path(f"can{can_id}_limits")
    return entry.addressed(f"acquire identify --can-id {can_id}", out)


def starting_afresh(dataset: Dataset) -> str:
    """The command that measures a station again, apart from this evidence."""
    entry, can_id = dataset.entries[-1], dataset.key[0]
    out = Path(f"can{can_id}_again")
    while any(each.files.folder.name == out.name for each in dataset.entries):
        out = Path(f"{out}_again")
    return entry.addressed(f"acquire campaign characterise --can-id {can_id}", out)


def how_to_start(dataset: Dataset, role: Literal["train", "held_out"]) -> str:
    """For a motor that has no log of this role."""
    if not dataset.station:
        return f"Import a log that has its commands, with --role {role}."
    return dataset.entries[-1].addressed(f"To measure it: acquire campaign characterise --can-id {dataset.key[0]}")


def _logs_of(name: str, fast_rad_s: float, is_training: bool) -> str:
    motion = {
        SLOW: f"that stays under {fast_rad_s:.2g} rad/s",
        FAST: f"that passes {fast_rad_s:.2g} rad/s",
        REVERSING: "that rests twice or more",
        SOFT: "at half the stiffest kp or less",
        SWING: "with the power off",
    }[name]
    return f"a motion {motion}" if is_training else f"three repeats of a motion {motion}, with --role held_out"
