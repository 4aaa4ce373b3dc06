"""From the factory's gains and three limits to three good tapes, on hard plants that share no code with ours."""

import time

import numpy as np
import pytest

import acquire
from tests.independent.test_cases import ask, independent_rig, served  # noqa: F401
from tests.support.drawn_rigs import Rig, is_stable
from tests.support.rig import on_a_rig

pytestmark = pytest.mark.slow


def as_a_drawn_rig(truth):
    """The rotor alone, as it is inside the gear's play or above a belt's resonance."""
    sim = {"inertia_kg_m2": truth["inertia"], "viscous_nm_s_rad": truth["viscous"]}
    sim |= {"resistance_ohm": truth["ohm"], "kv_rpm_v": truth["kv"]}
    return Rig(0, {"sim": sim, "frame": {"board_ratio": truth["ratio"]}}, "quick", 0.0, truth["pll_hz"])


@pytest.mark.timeout(600)
@pytest.mark.parametrize("name", ["can14", "planetary", "belt"])
@on_a_rig
def test_bind_tune_and_tape(rig, name):
    import plants

    limits = {key: plants.PLANTS[name]["limits"][key] for key in ("cap_nm", "amplitude_rad", "max_speed_rad_s")}
    flags = [word for key, value in limits.items() for word in (f"--{key.replace('_', '-')}", value)]
    with served(rig, plants.HardWitness(name)):
        assert ask(rig, "bind", "--can-id", 14, "--yes", *flags).exit == 0
        tuned = rig.finish(rig.start("tune", "--yes"))
        assert (tuned.exit, tuned.error) == (0, None)
        time.sleep(1)  # A pendulum comes to rest.
        played = rig.finish(rig.start("tape"))
    verdicts = [run["verdict"] for run in played.result["runs"]]
    rig.check_host(["host_stall" for verdict in verdicts if verdict == "too-many-gaps"])
    assert verdicts == ["usable"] * 3
    worst = max(run["tracking_error_rad"] for run in played.result["runs"]) / limits["amplitude_rad"]
    print(f"{name}: {worst:.1%}", tuned.result["after"])
    # So light a rotor gets gains at the edge of the 5% that tune accepts, and its friction wanders from run to run.
    assert worst < (0.08 if name == "can14" else 0.05)
    kp, kd = (tuned.result["after"][f"gains.{key}"] for key in ("kp_nm_rad", "kd_nm_s_rad"))
    assert all(is_stable(as_a_drawn_rig(plants.physics(name)), a * kp, b * kd) for a, b in ((2, 2), (2, 1), (1, 2)))
    for run in map(acquire.load, tuned.paths):
        assert np.nanmax(np.abs(run.position_rad - run.origin_rad)) < 1.1 * limits["amplitude_rad"]
        assert np.nanmax(run.cmd_max_torque_nm) <= limits["cap_nm"] * 1.000001
