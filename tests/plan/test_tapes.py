import hashlib
import math
import shutil

import numpy as np
import pytest

from acquire.kinds import tape
from acquire.shipped import shipped

# A change to any of these breaks comparison with every run made so far.
PINNED = {
    "slow": "0b3432045ba6c2bfc472b97534694fab6005752af1ffe30a55d78efedb1ae27f",
    "medium": "6a2870c6f7becac3ed49cf6228eefc16159689765c4a271fefac693ec7401095",
    "fast": "12124c178d98afb3dae6e31e1523f5178c887a4c2e276d6bf97ff5de0827503d",
    "pickplace": "6c385b7606a5ca8e03d934b39bb709394adafbb20609758e9462cfe189980a0e",
}


@pytest.mark.parametrize("name", PINNED)
def test_a_frozen_tape_has_its_pinned_hash_on_every_machine(bench, name):
    outcome = bench.run("tape", "--tape", name)
    text = outcome.paths[0].with_suffix(".tape.csv").read_bytes()
    assert hashlib.sha256(text).hexdigest() == outcome.record["tape"]["sha256"] == PINNED[name]
    assert b"-0.000000" not in text
    assert b"\r" not in text


def test_the_fast_tape_is_the_raised_cosine_that_it_should_be(bench):
    table = np.genfromtxt(bench.tape().paths[0].with_suffix(".tape.csv"), delimiter=",", names=True)
    phase = math.pi * (np.clip(table["t_s"] - 0.5, 0, 1) + np.clip(table["t_s"] - 2.0, 0, 1))
    assert len(table) == 3.5 * 400
    assert table["position_rad"] == pytest.approx(0.25 * (1 - np.cos(phase)), abs=1e-6)
    assert table["velocity_rad_s"] == pytest.approx(0.25 * math.pi * np.sin(phase), abs=1e-6)


def test_an_edited_frozen_tape_is_refused(bench, tmp_path, monkeypatch):
    copy = shutil.copytree(shipped("tapes"), tmp_path / "tapes")
    (copy / "fast.toml").write_text((copy / "fast.toml").read_text().replace("1.0,", "0.9,"))
    monkeypatch.setattr(tape, "shipped", lambda _: copy)
    outcome = bench.tape()
    assert (outcome.exit, outcome.wire) == (2, [])
    assert "is frozen, but was changed" in outcome.error


@pytest.mark.slow
@pytest.mark.parametrize(
    ("can_id", "arguments"),
    [
        (14, ["sine", "--cycles", 1, "--freq-hz", 2, "--rate-hz", 333, "--kp-scale", 0.7, "--cap-nm", 0.5]),
        (14, ["friction", "--speeds-rad-s", 0.5, "--plateau-s", 1]),
        (1, ["hardstop", "--touches", 1]),
    ],
)
def test_an_evidence_tape_replays_to_the_same_hash(bench, can_id, arguments):
    first = bench.run(*arguments, can_id=can_id)
    again = bench.run("tape", "--file", first.paths[0].with_suffix(".tape.csv"), can_id=can_id)
    assert again.exit == 0
    assert again.record["tape"]["sha256"] == first.record["tape"]["sha256"]
