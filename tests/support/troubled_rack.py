"""A simulated rack with three faults for a reader of the report to find."""

import os
from unittest import mock

import tomlkit

from acquire.cli import main
from acquire.shipped import shipped
from tests.support.bench import write_station

WORN, UNTESTED, WRONG_RATIO = 5, 7, 3
CAN_IDS = range(1, 9)
_PENDULUM = 8


def _station(folder, can_id, wear=1.0):
    if can_id == _PENDULUM:
        shipped_id, changes = 21, {"load": {"mass_kg": 0.306, "arm_m": 0.1}, "frame": {"assumed": False}}
    else:
        sim = {"coulomb_nm": wear * (0.034 + 0.002 * can_id), "inertia_kg_m2": 1e-3 + 1e-4 * can_id}
        sim |= {"output_per_rotor": 0.125} if can_id == WRONG_RATIO else {}
        side, joint = divmod(can_id - 1, 4)
        name = f"{('left', 'right')[side]} {('hip roll', 'hip pitch', 'knee', 'ankle')[joint]}"
        shipped_id, changes = 14, {"name": name, "sim": sim, "gains": {"kp_nm_rad": 8.0, "kd_nm_s_rad": 0.15}}
    path = write_station(folder / "stations", shipped_id, **changes)
    path.with_name(f"can{can_id}.toml").write_text(
        path.read_text().replace(f"can_id = {shipped_id}", f"can_id = {can_id}")
    )
    path.unlink()


def take(folder, can_id, steps=None):
    """Leave one motor's runs under folder/evidence. The `steps` are those of `characterise`, unless given."""

    def run(*words, sitting="monday"):
        places = ["--stations", folder / "stations", "--out", folder / "evidence" / sitting]
        with mock.patch.dict(os.environ, ACQUIRE_SIM_SEED=str(can_id * 100 + len(sitting))):
            flags = ["--can-id", can_id, "--dry-run", "--fast", "--countdown", 0, "--json", *places]
            assert main.run([*map(str, [*words, *flags])]) == 0

    _station(folder, can_id)
    steps = steps or tomlkit.parse((shipped("stations") / "campaigns/characterise.toml").read_text()).unwrap()["step"]
    steps = [step for step in steps if not (can_id == UNTESTED and step.get("kp_scale") == 0.25)]
    (campaign := folder / f"campaign{can_id}.toml").write_text(tomlkit.dumps({"step": steps}))
    run("campaign", campaign)
    if can_id == WRONG_RATIO:
        run("staircase", "--camera", "--levels", 6, "--hold-s", 0.5)
    if can_id == WORN:
        _station(folder, can_id, wear=1.4)
        run("campaign", campaign, sitting="thursday")
