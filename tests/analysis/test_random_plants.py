"""The benchmark's small version. Its targets are medians, and one plant may be further off."""

import pytest


@pytest.mark.slow
def test_a_random_plant_is_identified_and_its_twin_is_as_good_as_the_truth(tmp_path):
    from tests.support.trials import ABSENT, COVERED, trial

    found = trial(5, tmp_path / "plant", kinds=("gravity", "friction", "chirp", "sine"))
    terms, truth, errors = found["terms"], found["truth"], found["error_rad"]
    for name in ("coulomb", "gravity", "inertia"):
        assert terms[name].measured == pytest.approx(truth[name], rel=0.1), name
    # Were one interval in twenty to miss, three or more of six would in 0.2% of draws. No interval is a miss.
    missed = [name for name in COVERED if not (terms[name].high and terms[name].low <= truth[name] <= terms[name].high)]
    assert len(missed) <= 2, missed
    assert [name for name in ABSENT if terms[name].measured] == []
    assert errors["full"] < min(errors["bare"], errors["cad"]) / 2
    assert errors["full"] < 1.5 * errors["true"]
