"""What the joints that were held do to the one that is measured, by the user's model of the limb."""

import dataclasses
from typing import NamedTuple

import numpy as np

from acquire.backends.limb import Limb
from acquire.data.dataset import Dataset
from acquire.data.log import Log
from acquire.data.split import role_of
from acquire.errors import BadInput


class InLimb(NamedTuple):
    logs: dict[str, Log]  # The dataset's, each with the pull of the held joints.
    links_kg_m2: float | None  # What the model says that this joint turns, with the others at their origins.
    notes: list[str]


def in_limb(dataset: Dataset) -> InLimb:
    logs, notes = dict(dataset.logs), []
    grouped = [entry for entry in dataset.entries if entry.record.get("group") and entry.label in logs]
    takes = {entry: dataset.take_of(entry) for entry in grouped}
    if not (own := [take for entry, take in takes.items() if role_of(entry) != "backlash"]):
        return InLimb(logs, None, [])
    try:
        if not (newest := next(filter(None, reversed(own)), None)):
            raise BadInput("The runs of the held axes are missing, or cannot be used. See: acquire runs")
        limb, joint = Limb.of(newest), newest.datasets.index(dataset)
    except BadInput as error:
        return InLimb(
            logs, None, [f"The held joints are taken to be rigid, and their links are an unknown load. {error}"]
        )
    if loose := ", ".join(limb.fixed_beyond(joint)):
        notes.append(f"These joints of the model were not held, and are taken to be locked: {loose}.")
    for entry, take in takes.items():
        if take:
            log, runs = logs[entry.label], [axis.load() for axis in take.entries]
            logs[entry.label] = dataclasses.replace(log, pulled_nm=limb.pull_on(joint, runs, log.t_s))
        else:
            notes.append(f"The held axes' runs of {entry.label} are missing, so they are taken as rigid.")
    origins_rad = np.array([axis.load().origin_rad for axis in newest.entries])
    return InLimb(logs, limb.inertia_kg_m2(joint, origins_rad), notes)
