"""What the bench hangs on the shaft, and the actuator's own inertia, which is the rest."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from acquire.analysis.terms import WIDEST_SHARE, Measurement
from acquire.plan.station import GRAVITY_M_S2, Load

_METHOD = "inertia, less the declared load's: mass_kg × arm_m² and own_inertia_kg_m2, or the links of a limb's [cad]"
_LEAST_OWN_SHARE = 0.02  # Of the whole inertia. With less left over, the load is declared wrongly.
_TO_DECLARE = (
    "give mass_kg and arm_m under [load] in the station's file, or own_inertia_kg_m2, which is 0 for a bare shaft, "
    "and score the same runs again"
)
_TO_WEIGH = "give mass_kg and arm_m under [load] in the station's file, and score the same runs again"
_USUAL_ARM_M = 0.05
_TO_IMPORT = "import the logs again with --mass-kg and --arm-m"


@dataclass(frozen=True)
class Arm:
    """The load as the twin has it. Where it is not `known`, its inertia counts as the actuator's."""

    known: bool = False
    inertia_kg_m2: float = 0.0
    length_m: float | None = None

    @classmethod
    def of(cls, load: Load, terms: Mapping[str, Measurement], whole_kg_m2: float | None) -> Self:
        """A mass that the torque scale has refused is wrong, or in the wrong unit."""
        is_whole = load.own_inertia_kg_m2 is not None and not _hangs(terms)
        if not (terms["torque_scale"].measured if load.mass_kg else is_whole):
            return cls()
        is_sound = whole_kg_m2 and _declared_kg_m2(load) < (1 - _LEAST_OWN_SHARE) * whole_kg_m2
        return cls(True, _declared_kg_m2(load), load.arm_m) if is_sound else cls()

    @classmethod
    def of_links(cls, links_kg_m2: float | None, whole_kg_m2: float | None) -> Self:
        """From the user's model of a limb."""
        is_sound = links_kg_m2 is not None and whole_kg_m2 and links_kg_m2 < (1 - _LEAST_OWN_SHARE) * whole_kg_m2
        return cls(True, links_kg_m2 or 0.0) if is_sound else cls()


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
        return dataclasses.replace(whole, status="refused", low=0.0, reason=_why_not_apart(terms, load, whole.value))
    value, low, high = (each - arm.inertia_kg_m2 for each in (whole.value, whole.low, whole.high))
    own = dataclasses.replace(whole, value=value, low=low, high=high)
    if whole.status == "refused" or value - low <= WIDEST_SHARE * value:
        return own
    reason = (
        f"Its interval is ±{(value - low) / value:.0%}, since the load has {arm.inertia_kg_m2 / whole.value:.0%} of "
        "the inertia. To settle it: measure with a shorter arm, or with a bare shaft."
    )
    return dataclasses.replace(own, status="refused", reason=reason)


def _why_not_apart(terms: Mapping[str, Measurement], load: Load | None, whole_kg_m2: float) -> str:
    if load and load.mass_kg and not terms["torque_scale"].measured:
        return "The declared mass was not borne out, so it cannot be taken off. To settle it: see torque_scale."
    if load and _declared_kg_m2(load) and (load.mass_kg or not _hangs(terms)):
        return (
            f"The declared load has {_declared_kg_m2(load):.3g} kg·m², and all that turns only {whole_kg_m2:.3g}. "
            "To settle it: correct [load], or measure with a shorter arm."
        )
    seen = "A load hangs on the shaft and is" if _hangs(terms) else "What is on the shaft is"
    remedy = _TO_IMPORT if not load else _TO_WEIGH if _hangs(terms) else _TO_DECLARE
    return f"{seen} not declared, so its inertia and the actuator's cannot be told apart. To settle it: {remedy}."
