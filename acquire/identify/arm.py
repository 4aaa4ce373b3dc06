"""What the bench hangs on the shaft, and the actuator's own inertia, which is the rest."""

import dataclasses
from collections.abc import Mapping

from acquire.data.dataset import Dataset
from acquire.data.split import role_of
from acquire.plan.station import GRAVITY_M_S2, Load
from acquire.twin.measurement import Measurement
from acquire.twin.reduced import Arm
from acquire.uncertainty.estimate import WIDEST_SHARE

_METHOD = "inertia, less the declared load's: mass_kg × arm_m² and own_inertia_kg_m2, or the links of a limb's [cad]"
_LEAST_OWN_SHARE = 0.02  # Of the whole inertia. With less left over, the load is declared wrongly.
_TO_DECLARE = (
    "give mass_kg and arm_m under [load] in the station's file, or own_inertia_kg_m2, which is 0 for a bare shaft, "
    "and score the same runs again"
)
_TO_WEIGH = "give mass_kg and arm_m under [load] in the station's file, and score the same runs again"
_USUAL_ARM_M = 0.05
_TO_IMPORT = "import the logs again with --mass-kg and --arm-m"


def arm_of(dataset: Dataset, terms: Mapping[str, Measurement], links_kg_m2: float | None) -> Arm:
    """From the declared load, or else from the user's model of a limb."""
    if not dataset.station:  # The fit has kept each log's load apart.
        training = [entry for entry in dataset.entries if entry.label in dataset.logs and role_of(entry) == "train"]
        is_bare = not any(dataset.logs[entry.label].carried_nm for entry in training)
        is_declared = bool(training) and all(entry.record["load"] for entry in training)
        return Arm(known=is_declared and not (is_bare and _hangs(terms)))
    load, most_kg_m2 = dataset.station.load, (1 - _LEAST_OWN_SHARE) * (terms["inertia"].value or 0.0)
    # A mass that the torque scale has refused is wrong, or in the wrong unit.
    is_whole = load.own_inertia_kg_m2 is not None and not _hangs(terms)
    if (terms["torque_scale"].measured if load.mass_kg else is_whole) and _declared_kg_m2(load) < most_kg_m2:
        return Arm(True, _declared_kg_m2(load), load.arm_m)
    return Arm(True, links_kg_m2) if links_kg_m2 is not None and links_kg_m2 < most_kg_m2 else Arm()


def _hangs(terms: Mapping[str, Measurement]) -> bool:
    """Whether there is more weight on the shaft than a slight imbalance."""
    moment_kg_m = (terms["gravity"].measured or 0.0) / GRAVITY_M_S2
    return moment_kg_m * _USUAL_ARM_M > _LEAST_OWN_SHARE * (terms["inertia"].value or 0.0)


def _declared_kg_m2(load: Load) -> float:
    return (load.mass_kg or 0.0) * (load.arm_m or 0.0) ** 2 + (load.own_inertia_kg_m2 or 0.0)


def actuator_inertia(terms: Mapping[str, Measurement], arm: Arm, load: Load | None) -> Measurement:
    """Imported logs have no `load`: each carries its own."""
    whole = dataclasses.replace(terms["inertia"], method=_METHOD, details={})
    if whole.value is None or whole.low is None or whole.high is None:
        return whole
    if not arm.known:
        return dataclasses.replace(whole, low=0.0).refused(*_why_not_apart(terms, load, whole.value))
    value, low, high = (figure - arm.inertia_kg_m2 for figure in (whole.value, whole.low, whole.high))
    own = dataclasses.replace(whole, value=value, low=low, high=high)
    if whole.status == "refused" or value - low <= WIDEST_SHARE * value:
        return own
    share = arm.inertia_kg_m2 / whole.value
    finding = f"Its interval is ±{(value - low) / value:.0%}, since the load has {share:.0%} of the inertia"
    return own.refused(finding, "measure with a shorter arm, or with a bare shaft.")


def _why_not_apart(terms: Mapping[str, Measurement], load: Load | None, whole_kg_m2: float) -> tuple[str, str]:
    if load and load.mass_kg and not terms["torque_scale"].measured:
        return "The declared mass was not borne out, so it cannot be taken off", "see torque_scale."
    if load and _declared_kg_m2(load) and (load.mass_kg or not _hangs(terms)):
        finding = f"The declared load has {_declared_kg_m2(load):.3g} kg·m², and all that turns only {whole_kg_m2:.3g}"
        return finding, "correct [load], or measure with a shorter arm."
    seen = "A load hangs on the shaft and is" if _hangs(terms) else "What is on the shaft is"
    to_import = _TO_IMPORT if _hangs(terms) else f"{_TO_IMPORT}, or with --bare-shaft"
    remedy = to_import if not load else _TO_WEIGH if _hangs(terms) else _TO_DECLARE
    return f"{seen} not declared, so its inertia and the actuator's cannot be told apart", f"{remedy}."
