"""The frozen tapes in `tapes/`: shapes of unit amplitude, which may never change."""

import hashlib
import tomllib

from acquire.errors import BadInput
from acquire.plan.motion import Motion
from acquire.plan.options import Common
from acquire.plan.textfile import read_text, suggest
from acquire.shipped import shipped


def frozen_motion(name: str, reach_rad: float, common: Common) -> Motion:
    folder = shipped("tapes")
    pins = (line.split() for line in read_text(folder / "SHA256SUMS").splitlines())
    pinned = {file.removesuffix(".toml"): digest for digest, file in pins}
    if name not in pinned:
        raise BadInput(f"--tape {name}: there is no such frozen tape. {suggest(name, pinned)}")
    path = folder / f"{name}.toml"
    text = read_text(path)
    if hashlib.sha256(text.encode()).hexdigest() != pinned[name]:
        raise BadInput(f"{path} is frozen, but was changed. Restore it, and play your own tape with --file.")
    motion = Motion(common)
    for piece in tomllib.loads(text)["segments"]:
        if "to" in piece:
            motion.move(piece["label"], piece["to"] * reach_rad, piece["duration_s"])
        else:
            motion.hold(piece["label"], piece["duration_s"])
    return motion
