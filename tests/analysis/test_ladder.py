"""The rungs of twins that differ in their terms, and a rack's ranking of them."""

from types import SimpleNamespace

import pytest

import acquire
from acquire.judge.ladder import ladder
from acquire.model.terms.backlash import Backlash
from acquire.model.terms.gear_stiffness import GearStiffness
from acquire.report.leaderboard import up_the_ladder
from acquire.scorecard.wording import figure

GEAR = GearStiffness(twist_rad_per_nm=0.002)


@pytest.fixture
def scored(saved_twin):
    """A motor as the report sees it, with each rung better than the one before."""
    twin = acquire.load_twin(saved_twin).actuator
    terms = dict.fromkeys(
        [*twin.by_name, "backlash", "gear_stiffness"], SimpleNamespace(status="refused", value=None, measured=None)
    )

    def motor(*more):
        models = {
            model.name: SimpleNamespace(group=model.group, about=model.about, terms=[], is_scored=bool(model.twin))
            for model in ladder(twin.with_terms(*more), terms)
        }
        rungs = {name: model for name, model in models.items() if model.group == "ladder" and model.is_scored}
        floors = {name: 10.0 - at for at, name in enumerate(rungs)}
        return SimpleNamespace(result=SimpleNamespace(models=models), floors=floors, models=lambda _: rungs)

    return motor


@pytest.mark.parametrize(
    ("more", "rungs"),
    [
        ((), []),
        ((GEAR,), ["gear_stiffness"]),
        ((GEAR, Backlash(play_rad=1.4e-6)), ["gear_stiffness"]),
        ((GEAR, Backlash(play_rad=0.003)), ["backlash"]),
    ],
)
def test_only_a_twin_with_play_has_a_backlash_rung(scored, more, rungs):
    assert list(scored(*more).floors) == ["bare", "friction", "ripple", *rungs, "full"]


def test_every_rung_is_ranked_on_every_motor(scored):
    rows = up_the_ladder([scored(GEAR, Backlash(play_rad=0.003)), scored(GEAR), scored()])
    played_by = {row.model: [entry.played_by for entry in row.entries] for row in rows}
    assert played_by["backlash"] == ["backlash", "ripple", "ripple"]
    assert played_by["gear_stiffness"] == ["backlash", "gear_stiffness", "ripple"]
    assert played_by["full"] == ["full"] * 3


def test_a_figure_that_rounds_up_gains_no_digit():
    assert [figure(value, digits=2) for value in (0.997, 9.96, -0.0999, 0.994)] == ["1.0", "10", "−0.10", "0.99"]
