import dataclasses

import pytest

from acquire.plan import Common, Motion
from acquire.plan.tape import build_tape
from acquire.safety.softness import least_kp_nm_rad
from tests.support.bench import station


@pytest.mark.parametrize(
    ("breakaway_nm", "reach_rad", "kp_scale", "least_nm_rad"),
    [
        (0.2, 0.3, 1.0, 2.0),
        (5.0, 0.3, 1.0, 10.0),  # No more than the cap is asked for.
        (0.2, 0.3, 2.0, 1.0),
        (0.2, 0.3, 0.5, 2.0),  # A plan may soften the gains by the room that a breakaway leaves,
        (0.2, 0.3, 0.2, 4.0),  # and by no more.
        (None, 0.3, 1.0, 0.0),
        (0.2, 0.05, 1.0, 0.0),  # A shaft that stands is still within its following error.
        (0.2, 0.3, 0.0, 0.0),
    ],
)
def test_the_gains_must_reach_the_breakaway_within_the_following_error(breakaway_nm, reach_rad, kp_scale, least_nm_rad):
    limits = dataclasses.replace(station(14).limits, cap_nm=1.0, following_error_rad=0.1, breakaway_nm=breakaway_nm)
    common = Common(rate_hz=100, cap_nm=1.0, kp_scale=kp_scale)
    tape = build_tape(Motion(common).move("out", reach_rad, 1.0).move("back", 0.0, 1.0).segments, common)
    assert least_kp_nm_rad(tape, dataclasses.replace(station(14), limits=limits)) == pytest.approx(least_nm_rad)
