"""The models that are scored: a ladder from bare inertia up to the full twin, and that with each term off."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from acquire.analysis.terms import Measurement
from acquire.analysis.twin.cad import cad_scene, range_notes
from acquire.analysis.twin.replay import Twin
from acquire.analysis.twin.scene import Mechanics, twin_scene
from acquire.errors import BadInput
from acquire.plan.options import user_path
from acquire.plan.station import Station
from acquire.review.ledger import Entry

FULL = "full"

# Each rung's name, and the terms that it adds.
_RUNGS = (
    ("bare", ("inertia", "gravity")),
    ("friction", ("coulomb", "viscous")),
    ("weakening", ("weakening",)),
    ("ripple", ("ripple",)),
    ("backlash", ("backlash",)),
)


@dataclass(frozen=True)
class Model:
    name: str
    about: str
    group: Literal["ladder", "cad", "ablation"]
    twin: Twin | None
    reason: str | None = None  # Why there is no twin.
    notes: tuple[str, ...] = ()


def ladder(
    terms: Mapping[str, Measurement],
    inertia_kg_m2: float | None,
    station: Station,
    folder: Path,
    held_out: Sequence[Entry],
) -> list[Model]:
    """Only measured terms enter. `folder` is where a relative `cad.mjcf` starts from."""
    parts: dict[str, dict[str, Any]] = {"inertia": {"inertia_kg_m2": inertia_kg_m2}} | _measured_parts(terms, station)
    scale = terms["torque_scale"].measured or 1.0

    def twin(names: Iterable[str], *, current_loop: bool = True) -> Twin | None:
        if inertia_kg_m2 is None:
            return None
        fields = {field: value for name in names for field, value in parts[name].items()}
        if "coulomb_nm" not in fields:
            fields.pop("weakening_nm_s_rad", None)
        return Twin(twin_scene(Mechanics(**fields), f"can{station.can_id}"), current_loop, scale)

    models, climbed = [], []
    for name, wanted in _RUNGS:
        if added := [term for term in wanted if term in parts]:
            climbed += added
            models.append(Model(name, f"adds {' and '.join(added)}", "ladder", twin(climbed, current_loop=False)))
        else:
            lacks = terms[wanted[0]].status.replace("_", " ")
            models.append(Model(name, "", "ladder", None, lacks))
    models += [Model(FULL, "adds the current loop", "ladder", twin(parts)), _cad(station, folder, scale, held_out)]
    for name in list(parts)[1:]:
        models.append(Model(f"without_{name}", name, "ablation", twin(each for each in parts if each != name)))
    return [*models, Model("without_current_loop", "current loop", "ablation", twin(parts, current_loop=False))]


def _measured_parts(terms: Mapping[str, Measurement], station: Station) -> dict[str, dict[str, Any]]:
    """Each term's share in `Mechanics`."""
    weakening, per_rotor = terms["weakening"], station.output_per_rotor
    harmonics = terms["ripple"].details.get("harmonics", ())
    parts: dict[str, dict[str, Any]] = {
        "gravity": {"gravity_nm": terms["gravity"].value, "gravity_bottom_rad": terms["gravity_bottom"].value},
        "coulomb": {"coulomb_nm": terms["coulomb"].value},
        "viscous": {"viscous_nm_s_rad": terms["viscous"].value},
        "weakening": {
            "weakening_nm_s_rad": weakening.value,
            "weakening_until_rad_s": weakening.details.get("until_rad_s"),
        },
        "ripple": {
            "ripple": tuple((each["order"] / per_rotor, each["amplitude_nm"], each["phase_rad"]) for each in harmonics)
        },
        "backlash": {"backlash_rad": terms["backlash"].value},
    }
    return {name: fields for name, fields in parts.items() if terms[name].measured}


def _cad(station: Station, folder: Path, scale: float, held_out: Sequence[Entry]) -> Model:
    if not station.cad:
        return Model("cad", "as exported", "cad", None, "the station has no [cad] table")
    try:
        scene, notes = cad_scene(station.cad, folder / user_path(station.cad.mjcf))
    except BadInput as error:
        return Model("cad", "as exported", "cad", None, str(error))
    notes += range_notes(scene, (entry.load().position_rad for entry in held_out))
    return Model("cad", "as exported", "cad", Twin(scene, False, scale), notes=tuple(notes))
