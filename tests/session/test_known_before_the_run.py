"""Gains that could not follow, and thermistors that could not protect, are named before anything moves."""

import pytest

from tests.support.bench import once_moving
from tests.support.wire import motion

SENSING = {"config": {"servo.enable_motor_temperature": 1}}


@pytest.mark.parametrize(
    ("kp_nm_rad", "words", "is_refused"),
    [
        (1.2, (), True),  # 0.24 N·m at the following error, against a breakaway of 0.25.
        (1.3, (), False),
        (1.2, ("--kp-scale", 2), False),
        (4.0, ("--kp-scale", 0.25), False),
        (4.0, ("--kp-scale", 0.05), True),
    ],
)
def test_gains_too_soft_for_the_stated_breakaway_are_refused(bench, kp_nm_rad, words, is_refused):
    bench.station(14, gains={"kp_nm_rad": kp_nm_rad})
    outcome = bench.tape("--rate-hz", 50, *words)
    assert (outcome.exit, outcome.codes) == ((3, ["soft_gains"]) if is_refused else (0, []))
    assert not is_refused or ("acquire tune --can-id 14" in outcome.error and not motion(outcome.wire))


def reading(motor_c, board_c=25.0):
    def prepare(adapter):
        for board in adapter.boards:
            board._state = lambda state=board._state: state() | {0x00A: motor_c, 0x00E: board_c}

    return prepare


@pytest.mark.parametrize(
    ("motor_c", "board_c", "words"), [(-46, 25, "open"), (153, 25, "shorted"), (-5, 25, "motor_thermistor_ohm")]
)
def test_a_thermistor_that_cannot_be_true_is_named(bench, motor_c, board_c, words):
    bench.station(14, sim=SENSING)
    outcome = bench.tape(prepare=reading(motor_c, board_c))
    assert (outcome.exit, outcome.codes, words in outcome.error) == (3, ["thermistor"], True)
    doctor = bench.acquire("doctor", "--can-id", 14, "--dry-run", "--fast", prepare=reading(motor_c, board_c))
    assert "thermistor" in [finding["code"] for finding in doctor.result["boards"][0]["findings"]]


@pytest.mark.parametrize(("motor_c", "board_c"), [(2, 12), (21, 52)])
def test_a_cold_room_or_a_warm_board_is_no_broken_thermistor(bench, motor_c, board_c):
    bench.station(14, sim=SENSING)
    assert bench.tape("--rate-hz", 50, prepare=reading(motor_c, board_c)).exit == 0


def test_a_thermistor_that_comes_open_ends_the_run(bench):
    bench.station(14, sim=SENSING)
    outcome = bench.tape("--rate-hz", 50, on_frame=once_moving(0.5, reading(-46)))
    assert (outcome.reason, "come open" in outcome.error) == ("temperature", True)


def test_a_hot_motor_is_stopped_before_its_board_derates(bench):
    bench.station(14, sim={"config": SENSING["config"] | {"servo.motor_fault_temperature": 100}})
    assert bench.tape("--rate-hz", 50, "--inject", "motor-heat:79@0.5").reason == "temperature"
