"""The user's own model: what is kept of it, what is said of it, and the scene that is saved."""

import re
from pathlib import Path

import pytest

from acquire.plan.station import Cad

LINK = '<body name="link"><joint name="hip" {}/><inertial pos="0 0 0" mass="1" diaginertia="1e-3 1e-3 1e-3"/></body>'
CORNER = "v 0 0 0\nv 0.1 0 0\nv 0 0.1 0\nv 0 0 0.1\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"


def written(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)
    return Path(name)


def scene_of(path):
    from acquire.backends.cad import cad_scene

    return cad_scene(Cad(mjcf=str(path), joint="hip"), path)


@pytest.mark.slow
def test_runs_outside_the_hinges_range_get_a_note_whose_offset_clears_it(bench):
    from acquire.data.dataset import datasets
    from acquire.plan.rack import Rack
    from acquire.review.ledger import read_ledger
    from acquire.scorecard.analysis import analysed

    bench.run("sine", "--cycles", 1, "--freq-hz", 4, "--amplitude-rad", 0.05, "--rate-hz", 100, "--out", "evidence")

    def note(degrees, **keys):
        bench.station(14, cad={"mjcf": "leg.xml", "joint": "hip", **keys})
        link = LINK.format(f'range="{degrees}"')
        written(bench.stations / "leg.xml", f"<mujoco><worldbody>{link}</worldbody></mujoco>")
        (dataset,) = datasets(read_ledger([Path("evidence")], 0), Rack(bench.stations))
        return "".join(said for said in analysed(dataset, "can14", (), lambda *_: None).notes if "range" in said)

    words = note("30 120", sign=-1)
    assert all(part in words for part in ("0.524 to 2.094 rad", "cad.sign = -1", "cad.offset_rad = 0"))
    for offset_rad in re.search(r"offset_rad from (\S+) to (\S+)", words).groups():
        assert note("30 120", sign=-1, offset_rad=float(offset_rad)) == ""
    assert "no offset_rad fits" in note("-0.1 0.1")


def test_an_actuators_armature_and_damping_are_kept_and_its_force_is_not():
    import mujoco

    if not hasattr(mujoco.MjsActuator, "armature"):
        pytest.skip("This MuJoCo has no armature on an actuator.")

    def model_with(actuators):
        link = LINK.format('armature="2e-3" damping="0.01"')
        return f"<mujoco><worldbody>{link}</worldbody><actuator>{actuators}</actuator></mujoco>"

    def coasting(model):
        data = mujoco.MjData(model)
        data.qpos, data.qvel = 0.5, 3.0
        mujoco.mj_forward(model, data)
        return model.dof_M0[0], data.qacc[0]

    rotor = 'joint="hip" gear="-6" armature="1e-4" damping="2e-3 1e-4"'
    scene, _ = scene_of(written("leg.xml", model_with(f'<position kp="50" {rotor}/>')))
    unpowered = coasting(mujoco.MjModel.from_xml_string(model_with(f"<motor {rotor}/>")))
    assert coasting(scene.compiled) == pytest.approx(unpowered)
    assert coasting(mujoco.MjModel.from_xml_string(scene.text)) == pytest.approx(unpowered)


@pytest.mark.parametrize("name", ["rig.xml", "rig.mjcf"])
def test_an_attached_models_scene_loads_from_anywhere_and_its_warning_is_a_note(name, tmp_path, capfd, recwarn):
    import mujoco

    written("cad/limb/shapes/corner.obj", CORNER)
    written(
        "cad/limb/limb.xml",
        '<mujoco><compiler meshdir="shapes"/><asset><mesh file="corner.obj"/></asset><worldbody>'
        '<body name="link"><joint name="hip"/><geom type="mesh" mesh="corner"/></body></worldbody></mujoco>',
    )
    rig = written(
        f"cad/{name}",
        '<mujoco><asset><model name="limb" file="limb/limb.xml"/></asset>'
        '<worldbody><body><attach model="limb" body="link" prefix=""/></body></worldbody></mujoco>',
    )
    scene, notes = scene_of(rig)
    assert ["empty prefix" in each for each in notes] == [True]
    assert (capfd.readouterr(), list(recwarn), list(tmp_path.rglob("MUJOCO_LOG.TXT"))) == (("", ""), [], [])
    saved = mujoco.MjModel.from_xml_path(str(written("elsewhere/twin.xml", scene.text)))
    assert saved.dof_M0 == pytest.approx(scene.compiled.dof_M0, rel=1e-4)


def test_a_drawn_armature_is_no_part_of_a_balanced_links_inertia():
    from acquire.backends.limb import Limb

    link = LINK.format('armature="0.02"')
    path = written("wheel.xml", f"<mujoco><worldbody>{link}</worldbody></mujoco>")
    assert Limb(path, (Cad(mjcf=str(path), joint="hip"),)).inertia_kg_m2(0, [0.0]) == pytest.approx(1e-3)
