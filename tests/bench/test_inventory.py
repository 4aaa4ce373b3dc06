from acquire.sim.board import SimBoard
from tests.support.bench import SHIPPED, station

INVENTORY = ("inventory", "--dry-run", "--fast")


def test_it_lists_every_board_and_changes_none(bench):
    def prepare(adapter):
        adapter.boards[0].servo.latch(33)
        adapter.boards.append(SimBoard(station(12), 0, serial="ACUAQTVTUAogNzkx"))

    bench.station(15, can_prefix=7)
    outcome = bench.acquire(*INVENTORY, prepare=prepare)
    boards = {board["can_id"]: board for board in outcome.result["boards"]}
    assert sorted(boards) == SHIPPED.can_ids()
    assert (boards[1]["mode"], boards[1]["fault"], boards[1]["voltage_v"]) == (1, 33, 24)
    assert (boards[13]["firmware"], boards[14]["station"], boards[15]["can_prefix"]) == (0x109, "GIM4305-10 plate", 7)
    assert boards[14]["settings"]["servo.pid_position.kp"] == 4
    assert boards[12]["duplicates"] == ["SIMULATE00000012"]
    assert "DUPLICATE ID" in outcome.screen
    assert not any(frame.written for frame in outcome.wire)


def test_a_saved_configuration_shows_what_changed_since_the_last(bench):
    def only_14(adapter):
        adapter.boards[:] = [board for board in adapter.boards if board.station.can_id == 14]

    first = bench.acquire(*INVENTORY, "--config", prepare=only_14).result["boards"][0]["config"]
    assert (first["previous"], first["changes"]) == (None, {})
    assert len((bench.folder / first["file"]).read_text().splitlines()) > 1800
    bench.station(14, sim={"config": {"servo.timeout_mode": 15}})
    second = bench.acquire(*INVENTORY, "--config", prepare=only_14)
    assert second.result["boards"][0]["config"]["changes"] == {"servo.timeout_mode": ["12", "15"]}
    assert "servo.timeout_mode: 12 -> 15" in second.screen
