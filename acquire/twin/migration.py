"""The one migration of a twin's file. The first release saved the measured terms, and no model."""

from collections.abc import Iterator

from acquire.model.actuator import Actuator, Controller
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
from acquire.twin.schema import Json, SavedTwin

_OUTPUT_SHARE = 0.1  # Of the inertia, what that release's twin had behind its backlash.


def migrated(
    stored: Json, listing: Json | None = None, controller: Controller | None = None, conditions: Json | None = None
) -> SavedTwin:
    """What the file lacks is taken from its `listing` in the scorecard's index, and from its motor's evidence."""
    lacking = {"twin": None}
    if "twin" not in stored and controller:
        terms = stored["terms"]
        if inertia_kg_m2 := (listing or {}).get("twin_inertia", {}).get("value") or terms["inertia"]["high"]:
            model = Actuator(controller, (Inertia(inertia_kg_m2, _OUTPUT_SHARE), *_measured(terms, controller)))
            stored = stored | {"twin": model.as_json()}
    return SavedTwin.model_validate(lacking | stored | {"conditions": stored.get("conditions") or conditions})


def _measured(terms: Json, controller: Controller) -> Iterator[Term]:
    values = {name: term["value"] for name, term in terms.items() if term["status"] == "measured"}
    simple = {"coulomb": Coulomb, "viscous": Viscous, "backlash": Backlash, "torque_scale": TorqueScale}
    yield from (term(values[name]) for name, term in simple.items() if name in values)
    if "gravity" in values:
        yield Gravity.hanging(values["gravity"], terms["gravity_bottom"]["value"])
    if "weakening" in values and "coulomb" in values:
        yield Weakening(values["weakening"], terms["weakening"]["until_rad_s"])
    if "ripple" in values:
        waves = [(wave["order"], wave["amplitude_nm"], wave["phase_rad"]) for wave in terms["ripple"]["harmonics"]]
        yield Ripple.of(waves, controller.output_per_rotor)
    if "backlash" in values:
        yield GearStiffness(damping_ratio=0.7)
