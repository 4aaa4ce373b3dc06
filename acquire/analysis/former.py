"""Reading the scorecard of an earlier day, whichever release wrote it."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from acquire.analysis.results import check_format
from acquire.errors import BadInput
from acquire.evidence.record import jsonable
from acquire.evidence.swap import settle_for_reading
from acquire.model.actuator import Actuator, Controller
from acquire.model.controllers.moteus import Moteus
from acquire.model.term import Term
from acquire.model.terms.backlash import Backlash
from acquire.model.terms.coulomb import Coulomb
from acquire.model.terms.gear_stiffness import GearStiffness
from acquire.model.terms.gravity import Gravity
from acquire.model.terms.inertia import Inertia
from acquire.model.terms.ripple import Ripple
from acquire.model.terms.torque_scale import TorqueScale
from acquire.model.terms.viscous import Viscous
from acquire.model.terms.weakening import Weakening

INDEX = "scorecard.json"
_OUTPUT_SHARE = 0.1  # What a twin that was saved as terms alone had behind its backlash.


def twin_sha256(twin: Mapping[str, Any]) -> str:
    """Of a saved twin's terms."""
    return hashlib.sha256(
        json.dumps(jsonable(twin["terms"]), sort_keys=True, separators=(",", ":")).encode()
    ).hexdigest()


@dataclass(frozen=True)
class Former:
    """One motor's files. A round's file, given by itself, has no headline."""

    path: Path
    identified: dict[str, Any]
    headline: dict[str, Any]
    rounds: dict[str, bytes]  # The files of its history, by name.

    @property
    def key(self) -> tuple[int, bool]:
        return self.identified["can_id"], self.identified["simulated"]

    def twin(self, controller: Controller) -> Actuator | None:
        """Behind today's controller, since that is what the new runs met."""
        if stored := self.identified.get("twin"):
            return Actuator(controller, Actuator.from_json(stored).terms)
        inertia_kg_m2 = (
            self.headline.get("twin_inertia", {}).get("value") or self.identified["terms"]["inertia"]["high"]
        )
        if not inertia_kg_m2:
            return None
        return Actuator(
            controller, (Inertia(inertia_kg_m2, _OUTPUT_SHARE), *self._measured(controller.output_per_rotor))
        )

    def _measured(self, output_per_rotor: float) -> Iterator[Term]:
        """The first release saved no twin. Its twin was its measured terms."""
        terms = self.identified["terms"]
        values = {name: term["value"] for name, term in terms.items() if term["status"] == "measured"}
        simple = {"coulomb": Coulomb, "viscous": Viscous, "backlash": Backlash, "torque_scale": TorqueScale}
        yield from (term(values[name]) for name, term in simple.items() if name in values)
        if "gravity" in values:
            yield Gravity.hanging(values["gravity"], terms["gravity_bottom"]["value"])
        if "weakening" in values and "coulomb" in values:
            yield Weakening(values["weakening"], terms["weakening"]["until_rad_s"])
        if "ripple" in values:
            harmonics = [
                (each["order"], each["amplitude_nm"], each["phase_rad"]) for each in terms["ripple"]["harmonics"]
            ]
            yield Ripple.of(harmonics, output_per_rotor)
        if "backlash" in values:
            yield GearStiffness(damping_ratio=0.7)


def read_former(path: Path) -> dict[tuple[int, bool], Former]:
    """From a scorecard's folder, its index, or one motor's or one round's file."""
    file = path / INDEX if path.is_dir() else path
    settle_for_reading(file.parent)
    try:
        found = list(_formers(file))
        for former in found:  # So that nothing is found missing after the fit.
            former.twin(Moteus({}, 0, 1.0))
            [(term["status"], term["value"], term["low"], term["high"]) for term in former.identified["terms"].values()]
            [json.loads(content)["simulated"] for content in former.rounds.values()]
        return {former.key: former for former in found}
    except OSError as error:
        raise BadInput(f"{error.filename} cannot be read: {error.strerror}. Give the folder of a scorecard.") from error
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise BadInput(f"{path} is not a scorecard, or was changed. Give the folder of one, or restore it.") from error


def read_json(file: Path) -> dict[str, Any]:
    content: dict[str, Any] = json.loads(file.read_bytes())
    check_format(file, content)
    return content


def _formers(file: Path) -> Iterator[Former]:
    content = read_json(file)
    if "terms" in content:
        yield Former(file, content, {}, {})
        return
    headlines = {(each["can_id"], each["simulated"]): each for each in (*content["stations"], *content.get("kept", ()))}
    for name in (name for name in content["files"] if name.startswith("identified/can")):
        identified = read_json(file.parent / name)
        headline = headlines[identified["can_id"], identified["simulated"]]
        yield Former(file.parent, identified, headline, round_files(file.parent, headline.get("history", ())))


def round_files(folder: Path, history: Iterable[Mapping[str, Any]]) -> dict[str, bytes]:
    """Those that are still there, by name."""
    paths = [folder / "rounds" / Path(entry["file"]).name for entry in history if entry["file"]]
    return {f"rounds/{path.name}": path.read_bytes() for path in paths if path.is_file()}
