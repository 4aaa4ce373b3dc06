"""`acquire.load_twin`."""

import dataclasses
import json

import numpy as np
import pytest

import acquire
from tests.support.bench import station

T_S = np.arange(0, 2, 0.002)
RAD, RAD_S = 0.2 * (1 - np.cos(4 * T_S)), 0.8 * np.sin(4 * T_S)
LINK = '<geom type="capsule" fromto="0 0 0 0 0 -0.1" size="0.01" mass="0.1" contype="0" conaffinity="0"/>'
LEG = f"""<body><joint name="a"/>{LINK}<body pos="0 0 -0.1"><joint name="b"/>{LINK}
  <body pos="0 0 -0.1"><joint name="c"/>{LINK}</body></body></body>"""
BENCH = '<body><joint name="a"/><inertial pos="0 0 -0.1" mass="0.306" diaginertia="1e-9 1e-9 1e-9"/></body>'


def played(twin, bodies, joints, timestep_s=0.002, *, hooked=True, sign=1):
    import mujoco

    spec = mujoco.MjSpec.from_string(
        f"""<mujoco><option timestep="{timestep_s}" integrator="implicitfast"/>
        <default><joint axis="0 1 0"/></default><worldbody>{bodies}</worldbody></mujoco>"""
    )
    for joint in joints:
        twin.apply(spec, joint)
    model = spec.compile()
    data, angles_rad = mujoco.MjData(model), []
    hooks = [twin.hook(model, joint, sign=sign) for joint in joints if hooked]
    for rad, rad_s in zip(RAD, RAD_S, strict=True):
        angles_rad.append(sign * data.qpos)
        for number in range(round(0.002 / timestep_s)):
            data.ctrl = np.tile([sign * (rad + rad_s * number * timestep_s), sign * rad_s, 0], len(joints))
            for hook in hooks:
                hook(data)
            mujoco.mj_step(model, data)
    return np.array(angles_rad).T


def apart_mrad(first, second):
    return 1e3 * np.sqrt(np.mean((first - second) ** 2))


def test_it_predicts_a_new_run_of_its_motor(bench, saved_twin):
    run = acquire.load(bench.run("sine", "--cycles", 2, "--freq-hz", 0.7, "--rate-hz", 100, can_id=21).paths[0])
    rows = np.isfinite(run.cmd_position_rad + run.position_rad)
    sent = (each[rows] for each in (run.t_s, run.cmd_position_rad, run.cmd_velocity_rad_s))
    moved = acquire.load_twin(saved_twin).simulate(*sent)
    assert apart_mrad(moved.position_rad, run.position_rad[rows]) < 1
    assert apart_mrad(run.cmd_position_rad[rows], run.position_rad[rows]) > 3


@pytest.mark.parametrize("sign", [1, -1])
def test_the_hook_gives_mujoco_the_terms_that_it_lacks(saved_twin, sign):
    twin = acquire.load_twin(saved_twin)
    whole_rad = twin.simulate(T_S, RAD, RAD_S).position_rad
    plain, hooked = (played(twin, BENCH, "a", hooked=each, sign=sign)[0] for each in (False, True))
    assert apart_mrad(hooked, whole_rad) < 0.5 * apart_mrad(plain, whole_rad)


def test_the_hook_moves_a_wheel_alike_wherever_it_sits_on_its_axle(saved_twin):
    """MuJoCo works out the inertia of the centred one only once, when it compiles the model."""
    twin = acquire.load_twin(saved_twin)
    wheel = '<body><joint name="a"/><inertial pos="0 {} 0" mass="0.1" diaginertia="1e-4 1e-4 1e-4"/></body>'
    centred, moved_along = (played(twin, wheel.format(along_m), "a") for along_m in (0, 0.01))
    assert apart_mrad(centred, moved_along) < 1e-4


@pytest.mark.slow
def test_hooks_on_coupled_joints_agree_with_a_finer_step(saved_twin):
    twin = acquire.load_twin(saved_twin)
    coarse, fine = (played(twin, LEG, "abc", timestep_s) for timestep_s in (0.002, 0.0005))
    assert apart_mrad(coarse, fine) < 0.3 < 3 < apart_mrad(coarse, RAD)


def test_draws_are_seeded_and_spread_around_the_twin(saved_twin):
    twin = acquire.load_twin(saved_twin)
    drawn = twin.draw(20, seed=4)
    assert [each.terms for each in drawn] == [each.terms for each in twin.draw(20, seed=4)]
    inertias_kg_m2 = [each.inertia_kg_m2 for each in drawn]
    assert 0.7 * twin.inertia_kg_m2 < min(inertias_kg_m2) < twin.inertia_kg_m2 < max(inertias_kg_m2)
    ends_rad = [played(each, BENCH, "a", hooked=False)[0, -1] for each in drawn[:3]]
    assert 0 < np.ptp(ends_rad) < 0.005


@pytest.mark.parametrize(
    "call",
    [
        lambda twin: twin.simulate([0, 1, 1], 0),
        lambda twin: twin.simulate([0, 1, 2], [0, 1]),
        lambda twin: twin.simulate([0, 1], [0, np.nan]),
        lambda twin: twin.simulate([0, 1], 0, kp_nm_rad=-1),
        lambda twin: twin.draw(0),
        lambda twin: played(twin, BENCH, "b"),
    ],
)
def test_a_bad_call_is_bad_input(saved_twin, call):
    with pytest.raises(acquire.BadInput):
        call(acquire.load_twin(saved_twin))


def edited(path, change):
    stored = json.loads(path.read_text())
    change(stored)
    path.write_text(json.dumps(stored))
    return path


def mounted(twin, joint='<joint name="a"/>'):
    import mujoco

    spec = mujoco.MjSpec.from_string(f"<mujoco><worldbody><body>{joint}{LINK}</body></worldbody></mujoco>")
    twin.apply(spec, "a")
    return spec.compile()


def test_draws_of_a_term_that_is_near_zero_stay_within_its_doubt(saved_twin):
    twin = acquire.load_twin(edited(saved_twin, lambda it: it["twin"]["terms"]["viscous"].update(slope_nm_s_rad=1e-5)))
    dampings = [mounted(each).dof_damping[0] for each in twin.draw(20, seed=1)]
    assert dampings == pytest.approx([mounted(twin).dof_damping[0]] * 20, abs=0.006)


def test_loading_a_twin_whose_load_was_not_declared_warns(saved_twin):
    with pytest.warns(UserWarning, match="includes whatever was on the bench's shaft"):
        acquire.load_twin(edited(saved_twin, lambda it: it["export"]["arm"].update(known=False)))


def test_the_hook_keeps_the_joints_own_torque_limit(saved_twin):
    import mujoco

    twin = acquire.load_twin(saved_twin)
    model = mounted(twin, '<joint name="a" actuatorfrcrange="-0.05 0.05"/>')
    data, hook, torques_nm = mujoco.MjData(model), twin.hook(model, "a"), []
    data.ctrl[0] = 1.5
    for _ in range(50):
        torques_nm.append(hook(data))
        mujoco.mj_step(model, data)
    assert torques_nm[-1] == pytest.approx(0.05, rel=0.1)


def test_a_weight_on_a_shaft_that_is_declared_bare_is_not_taken_for_the_actuators_inertia(saved_twin):
    from acquire.data.dataset import Dataset
    from acquire.identify.arm import actuator_inertia, arm_of
    from acquire.plan.station import Load
    from acquire.twin.migration import migrated

    terms, load = migrated(json.loads(saved_twin.read_text())).terms, Load(own_inertia_kg_m2=6e-5)
    dataset = Dataset((21, True), [], dataclasses.replace(station(21), load=load))
    found = actuator_inertia(terms, arm_of(dataset, terms, None), load)
    assert (found.status, "give mass_kg and arm_m" in found.reason) == ("refused", True)
