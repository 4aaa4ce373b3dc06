"""The pictures that `acquire tags` saves."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from acquire.evidence.record import marks
from acquire.review.plot import one_line
from acquire.tags.pairing import Pairing
from acquire.tags.terms import ARCMIN_PER_RAD
from acquire.tags.witness import Sighting, tags_in

INK, REAL, TWIN, _GRID, _PAPER = "#000000", "#0072b2", "#d55e00", "#b0b0b0", "#ffffff"


def draw_tag(sighting: Sighting, pairing: Pairing, figure: Figure) -> None:
    assert pairing.following
    fit, levels = pairing.following, pairing.levels
    ratio, tag_rad = abs(fit.ratio.value), np.sign(fit.ratio.value) * fit.tag_rad
    whole, rest = figure.subplots(1, 2, width_ratios=(2, 3))
    ends_rad = [fit.encoder_rad.min(), fit.encoder_rad.max()]
    whole.plot(fit.encoder_rad, tag_rad, color=REAL, linewidth=2.4, label=f"tag, slope {ratio:.4f}")
    whole.plot(ends_rad, ends_rad, "--", color=TWIN, label="if the station is right")
    rest.plot(fit.encoder_rad, (tag_rad - ratio * fit.encoder_rad) * ARCMIN_PER_RAD, color=_GRID, label="frames")
    if levels:
        offsets_arcmin = levels.offset_rad * ARCMIN_PER_RAD
        rest.plot(levels.encoder_rad[:, 0], offsets_arcmin[:, 0], "^", color=REAL, label="held, going up")
        rest.plot(levels.encoder_rad[:, 1], offsets_arcmin[:, 1], "v", color=TWIN, label="held, going down")
    whole.set(xlabel="encoder, rad", ylabel="tag, rad")
    rest.set(xlabel="encoder, rad", ylabel="tag − slope × encoder, arcmin")
    if backlash := pairing.backlash:
        value, half = (
            size_rad * ARCMIN_PER_RAD for size_rad in (backlash.estimate.value, backlash.estimate.half_width)
        )
        rest.set_title(
            f"Backlash {value:.1f} ± {half:.1f} arcmin"
            + (": only a lower bound" if backlash.lower_bound_because else "")
        )
    figure.legend(loc="outside lower center", ncols=5, frameon=False)
    figure.suptitle(
        one_line(f"{marks(sighting.run.record)} Tag {pairing.tag} in {sighting.run.label[-80:]}"),
        x=0.01,
        ha="left",
        size=10,
    )


def draw_mapping(sightings: Sequence[Sighting], figure: Figure) -> None:
    tags = tags_in(sightings)
    figure.set_size_inches(5.5 + 1.1 * len(tags), 1.3 + 0.4 * len(sightings))
    axes, strengths = figure.subplots(), np.zeros((len(sightings), len(tags)))
    for row, sighting in enumerate(sightings):
        for column, tag in enumerate(tags):
            found = each.correlation if (each := sighting.of(tag)) else None
            strengths[row, column] = strength = found.coefficient**2 if found else 0.0
            words = f"r {found.coefficient:+.3f}\nslope {found.slope:+.3f}" if found else "—"
            axes.text(column, row, words, ha="center", va="center", size=8, color=_PAPER if strength > 0.6 else INK)
    axes.imshow(strengths, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    axes.set_xticks(range(len(tags)), map(str, tags))
    names = (
        f"{marks(sighting.run.record)} CAN {sighting.run.record['can_id']} {sighting.run.label[-36:]}"
        for sighting in sightings
    )
    axes.set_yticks(range(len(sightings)), map(one_line, names))
    axes.grid(visible=False)
    figure.suptitle("Each tag's angle in the picture against each run's encoder", size=10)
