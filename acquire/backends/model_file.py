"""Reading a user's MuJoCo model or URDF, and saving it so that it finds its meshes from another folder."""

import contextlib
import os
import re
import warnings
import xml.etree.ElementTree as xml
from collections.abc import Callable, Iterator
from pathlib import Path

import mujoco
import numpy as np

from acquire.errors import BadInput

LOADING_ERRORS = (OSError, ValueError, mujoco.FatalError)
_ROS_SCHEMES = ("package://", "file://")
# What must come back from the saved text, which MuJoCo rounds to six digits.
_CHECKED = (
    *("body_mass", "body_pos", "geom_rbound", "jnt_range", "dof_armature", "dof_damping", "dof_frictionloss"),
    *("dof_solref", "actuator_biasprm", "actuator_gear", "actuator_forcerange", "actuator_ctrllimited", "key_ctrl"),
    *("actuator_delay", "actuator_ctrlrange", "actuator_gainprm", "dof_solimp", "mesh_vertnum"),
)


@contextlib.contextmanager
def warnings_heard() -> Iterator[list[object]]:
    """Left alone, MuJoCo prints them, and writes a log file into the working folder."""
    heard: list[object] = []
    before = mujoco.get_mju_user_warning()
    mujoco.set_mju_user_warning(heard.append)
    try:
        with warnings.catch_warnings(record=True, action="always", category=UserWarning) as raised:
            yield heard
        heard += [warning.message for warning in raised]
    finally:
        mujoco.set_mju_user_warning(before)


def one_line(words: object) -> str:
    return " ".join(str(words).split()).rstrip(".")


def read_model(path: Path) -> mujoco.MjSpec:
    """It compiles from any working folder."""
    whole = path.absolute()
    if whole.suffix in (".xml", ".urdf"):
        spec = mujoco.MjSpec.from_file(str(whole))
    else:  # It goes by the ending, and knows no others.
        spec = mujoco.MjSpec.from_file(f"{whole}.xml", include={f"{whole}.xml": whole.read_bytes()})
    spec.modelfiledir = f"{whole.parent}/"
    if spec.meshes or spec.textures or spec.hfields or spec.skins:
        spec.meshdir, spec.texturedir = str(whole.parent / spec.meshdir), str(whole.parent / spec.texturedir)
    for mesh in spec.meshes:
        if mesh.file.startswith(_ROS_SCHEMES):
            mesh.file = _in_package(mesh.file, whole)
    return spec


def loaded(path: Path, prepare: Callable[[mujoco.MjSpec], None]) -> tuple[mujoco.MjSpec, mujoco.MjModel]:
    try:
        prepare(spec := read_model(path))
        return spec, spec.compile()
    except LOADING_ERRORS as error:
        raise BadInput(f"MuJoCo cannot load {path}: {one_line(error)}. Mend it, or check the path.") from error


def is_urdf(path: Path) -> bool:
    """MuJoCo's parser takes files that a strict one refuses."""
    first = re.search(rb"<(\w+)", re.sub(rb"(?s)<!--.*?-->", b"", path.read_bytes()))
    return bool(first and first[1] == b"robot")


def _in_package(address: str, urdf: Path) -> str:
    """A URDF lies within its package, whose folder may have been renamed."""
    named = Path(address.partition("://")[2])
    places = (folder / path for folder in urdf.parents for path in (named, Path(*named.parts[1:])))
    return next((str(place) for place in places if place.is_file()), address)


def hinges_of(spec: mujoco.MjSpec) -> list[str]:
    return [joint.name for joint in spec.joints if joint.type == mujoco.mjtJoint.mjJNT_HINGE and joint.name]


def hinges_in(model: mujoco.MjModel) -> list[str]:
    names = (model.joint(joint).name for joint in np.flatnonzero(model.jnt_type == mujoco.mjtJoint.mjJNT_HINGE))
    return list(filter(None, names))


def body_name(model: mujoco.MjModel, body: int) -> str:
    return model.body(body).name or f"body {body}"


def saved_text(spec: mujoco.MjSpec, model: mujoco.MjModel, folder: Path | None = None) -> str:
    """Its paths start from the `folder` that it is meant for, or else are whole."""
    root = xml.fromstring(spec.to_xml(), xml.XMLParser(target=xml.TreeBuilder(insert_comments=True)))
    classes = [default.get("class") for default in root.iter("default")]
    if repeated := next((name for name in classes if name and classes.count(name) > 1), None):
        raise ValueError(
            f'two of its files have a default class "{repeated}", and one is attached with an empty prefix'
        )
    # MuJoCo saves each asset's file as it was typed, and forgets the folder of an attached model.
    kinds = {
        "mesh": (model.mesh_pathadr, spec.meshdir),
        "hfield": (model.hfield_pathadr, spec.meshdir),
        "texture": (model.tex_pathadr, spec.texturedir),
    }
    for tag, (starts, home) in kinds.items():
        for element, start in zip(root.iterfind(f"asset/{tag}"), starts, strict=True):
            found = Path(spec.modelfiledir, model.paths[start:].partition(b"\0")[0].decode())
            if "file" in element.attrib and found.is_file():
                element.set("file", os.path.relpath(found.resolve(), Path(home).resolve()) if folder else str(found))
    for compiler in root.iterfind("compiler") if folder else ():
        for key in {"meshdir", "texturedir"} & set(compiler.attrib):
            compiler.set(key, os.path.relpath(Path(compiler.attrib[key]).resolve(), Path(folder or "").resolve()))
    return xml.tostring(root, "unicode") + "\n"


def check_saved(spec: mujoco.MjSpec, model: mujoco.MjModel) -> None:
    again = mujoco.MjModel.from_xml_string(saved_text(spec, model))
    for field in _CHECKED:
        was, now = getattr(model, field), getattr(again, field)
        if was.shape != now.shape or not np.allclose(was, now, rtol=1e-3, atol=1e-5 * np.abs(was).max(initial=0)):
            raise ValueError(f"MuJoCo's writer changes its {field}")


def set_armature(model: mujoco.MjModel, dofs: int | slice, kg_m2: float) -> None:
    """MuJoCo reads a balanced body's inertia from `dof_M0`, which it worked out when it compiled the model."""
    model.dof_M0[dofs] += kg_m2 - model.dof_armature[dofs]
    model.dof_armature[dofs] = kg_m2
