"""Several axes read a table by the rules of one."""

from pathlib import Path

import pytest

from acquire.errors import BadInput
from acquire.plan.tables.station_columns import Owner
from acquire.plan.tables.table_file import parse_table
from acquire.plan.tables.tape_columns import ColumnFlags, choose_columns

HIP, KNEE = Owner("hip", 11), Owner("knee", 10)


def read(header, owner=None, **flags):
    """The heading and the factor of each column that plays, other than the time."""
    flags, width = ColumnFlags(owner=owner, **flags), header.count(",")
    table = parse_table(f"{header}\n0{',0' * width}\n1{',1' * width}\n", Path("my.csv"), flags.is_header)
    columns = choose_columns(table, flags)
    return {name: (table.headings[it.index], it.factor) for name, it in columns.items() if name != "time"}


def played(header, owner, **flags):
    return [heading for heading, _ in read(header, owner, **flags).values()]


def outcome(header, owner=None):
    try:
        return {name: factor for name, (_, factor) in read(header, owner).items()}
    except BadInput:
        return "refused"


@pytest.mark.parametrize("position", ["position_rad", "target_pos_deg"])
@pytest.mark.parametrize("named", ["hip_{}", "{} hip", "can11_{}", "Hip joint {}"])
def test_a_stations_column_is_played_refused_or_passed_over_as_it_is_for_one_axis(named, position):
    others = "ff ff_nm tau_ff_nm feedforward_nm torque_nm torque_ff_nm cmd_torque_nm effort tau gravity_ff_nm"
    others += " actual_torque_nm vel vel_rad_s speed_rpm target_vel_deg_s actual_pos_rad target_pos_rad temp_c kp"
    seen = []
    for other in others.split():
        several = f"time_s,{named.format(position)},knee_rad,{named.format(other)}"
        seen.append(outcome(f"time_s,{position},{other}"))
        assert outcome(several, HIP) == seen[-1], several
        assert played(several, KNEE) == ["knee_rad"], several
    assert "refused" in seen
    assert any("feedforward" in it for it in seen)


@pytest.mark.parametrize("column", ["hip_tau_ff_nm", "hip_ff", "hip_vel", "hipTorque", "Hip (N·m)", "hip_nm"])
def test_a_refusal_quotes_the_heading_that_the_file_has(column):
    with pytest.raises(BadInput) as refusal:
        read(f"time_s,hip_rad,knee_rad,{column}", HIP)
    assert repr(column) in str(refusal.value)


@pytest.mark.parametrize("column", ["feedforward_nm", "tau_ff", "torque_nm", "velocity_rad_s", "hpi_ff_nm"])
def test_a_column_of_no_station_is_asked_about(column):
    with pytest.raises(BadInput, match=f"for which station is '{column}'"):
        read(f"time_s,hip_rad,knee_rad,{column}", HIP)


@pytest.mark.parametrize("owner", [Owner("left hip", 11), Owner("can11", 11)])
def test_a_name_that_two_stations_could_have_is_asked_about(owner):
    with pytest.raises(BadInput, match="for which station is 'hip_ff_nm'"):
        read("time_s,can11_rad,can12_rad,hip_ff_nm", owner)


def test_the_only_joint_of_a_table_has_its_unnamed_columns():
    assert played("time_s,hip_rad,feedforward_nm", HIP) == ["hip_rad", "feedforward_nm"]


@pytest.mark.parametrize(("position", "feedforward"), [("hip_rad", "can11_ff_nm"), ("can11_rad", "hip_ff_nm")])
def test_a_name_and_an_id_may_be_mixed(position, feedforward):
    header = f"time_s,{position},can10_rad,{feedforward}"
    assert (played(header, HIP), played(header, KNEE)) == ([position, feedforward], ["can10_rad"])


def test_names_that_hold_one_another_or_anothers_id():
    stems = {"hip": 11, "hip_roll": 12, "left hip": 13, "joint_1": 2, "joint_2": 1}
    header = ",".join(["time_s", *(f"{stem}_{end}" for stem in stems for end in ("rad", "rad_s", "ff_nm"))])
    for stem, can_id in stems.items():
        assert played(header, Owner(stem, can_id)) == [f"{stem}_rad", f"{stem}_rad_s", f"{stem}_ff_nm"]


@pytest.mark.parametrize("joint", ["{}", "{}_joint"])
def test_plotjugglers_joint_states_are_in_rad_and_their_efforts_are_not_sent(joint):
    paths = [f"/joint_states/{joint.format(name)}" for name in ("hip", "hip_roll", "knee")]
    fields = [f"{path}/{field}" for path in paths for field in ("effort", "position", "velocity")]
    header, position = ",".join(["__time", "/joint_states/header/stamp", *fields]), f"{paths[0]}/position"
    assert read(header, HIP) == read(header, position_column=position) == {"position": (position, 1.0)}
    assert played(f"{header},hip_ff_nm", HIP) == [position, "hip_ff_nm"]
    assert played(f"{header},hip_ff_nm", KNEE) == [f"{paths[2]}/position"]
    with pytest.raises(BadInput, match="to be sent"):
        read(f"{header},/joint_commands/hip/effort", HIP)


def test_the_word_joint_is_no_part_of_a_name():
    assert read("time_s,hip_joint_rad,knee_joint_rad", HIP) == {"position": ("hip_joint_rad", 1.0)}
