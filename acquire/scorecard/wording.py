"""Figures and terms as people read them, on the page and in the terminal."""

import math
from typing import TYPE_CHECKING

from acquire.twin.measurement import Measurement

if TYPE_CHECKING:
    from acquire.judge.limb import JointResult
    from acquire.scorecard.result import Against

NOTHING = "—"
_NAMED_HARMONICS = 3


def figure(value: float | None, factor: float = 1.0, digits: int = 3) -> str:
    if value is None:
        return NOTHING
    if math.isinf(value):
        return "∞"
    value *= factor
    if not 1e-5 <= abs(value) < 1e6:
        return f"{value:.{digits - 1}e}".replace("-", "−") if value else "0"
    exponent = int(f"{value:.{digits - 1}e}".partition("e")[2])  # After rounding, which may carry.
    return f"{value:.{max(0, digits - 1 - exponent)}f}".replace("-", "−")


def figures_of(term: Measurement) -> list[str]:
    """Its value, low and high, to the place that shows the width of its interval."""
    if term.value is None or term.low is None or term.high is None or not 0 < term.high - term.low < 1e6:
        return [figure(end) for end in (term.value, term.low, term.high)]
    places = max(0, 1 - math.floor(math.log10(term.high - term.low)))
    return [f"{end:.{places}f}".replace("-", "−") for end in (term.value, term.low, term.high)]


def remark(term: Measurement) -> str:
    """What a term's details say."""
    facts = term.details
    if harmonics := facts.get("harmonics"):
        largest = sorted(harmonics, key=lambda wave: -wave["amplitude_nm"])[:_NAMED_HARMONICS]
        orders = ", ".join(str(wave["order"]) for wave in largest)
        return f"largest at orders {orders}; any over {facts['highest_order']} are left out"
    if "gate" in facts:
        return f"gate of {figure(facts['gate_value'])} {term.unit}: {facts['gate']}"
    if arcmin := facts.get("arcmin"):
        return "{value:.1f} arcmin, {low:.1f} to {high:.1f}".format(**arcmin).replace("-", "−")
    if "residual_rad" in facts:
        return f"tag {facts['tag']}, residual {figure(facts['residual_rad'], 1e3, 2)} mrad"
    return ""


def in_a_line(term: Measurement) -> str:
    if term.status != "measured":
        return (f"{remark(term)}. " if "arcmin" in term.details else "") + (term.reason or "")
    value, low, high = figures_of(term)
    unit = "" if term.unit == "1" else f" {term.unit}"
    return "; ".join(filter(None, [f"{value}{unit}, {low} to {high}", remark(term), term.reason]))


def against_words(against: "Against") -> list[str]:
    lines = []
    if against.twin_error_mrad is not None:
        worst = f", and at worst {figure(against.worst_multiple)} floors" if against.worst_class else ""
        lines.append(f"On these runs the old twin errs by {figure(against.twin_error_mrad)} mrad{worst}.")
    moves = "; ".join(
        f"{name} from {figure(term['was']['value'])} to {figure(term['now']['value'])}"
        for name, term in against.terms.items()
    )
    if not against.compared:
        return [*lines, "No term was measured both then and now, so there is nothing to compare."]
    lines.append(f"Moved beyond their intervals: {moves}." if moves else "No term moved beyond its interval.")
    if against.conditions_changed is None:
        return [*lines, "The old scorecard does not say its setup. To compare that, give its --evidence too."]
    others = "; ".join(
        f"{key} from {change['was']} to {change['now']}" for key, change in against.conditions_changed.items()
    )
    return [*lines, f"Also changed: {others}." if others else "All that is recorded of the setup is the same."]


def joint_words(joint: "JointResult") -> str:
    marks = {
        "held": joint.held,
        "as drawn, since it has no twin": not joint.has_twin,
        "a stand-in floor": joint.floor_stand_in and joint.floor_mrad,
    }
    return ", ".join([joint.joint, *(words for words, applies in marks.items() if applies)])
