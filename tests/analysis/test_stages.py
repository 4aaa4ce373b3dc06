"""The cache: what is worked out again, and what is not."""

import json
import os
from pathlib import Path

import pytest

from tests.support.foreign import pd_log, registers, write_table


@pytest.fixture
def work(monkeypatch):
    """Gives the slow steps that were taken since it was last asked, in any process."""
    from acquire.scorecard import stages

    path = Path("work.txt").absolute()

    def noting(name, real):
        def noted(*given):
            with path.open("a") as file:
                print(name, *([given[0][0].name] if name == "identify" else []), file=file)
            return real(*given)

        return noted

    for name in ("identify", "variation_of", "traces"):
        monkeypatch.setattr(stages, name, noting(name, getattr(stages, name)))

    def taken():
        path.touch()
        lines = sorted(path.read_text().splitlines())
        path.unlink()
        return lines

    return taken


def scored(bench, out="scorecard"):
    outcome = bench.acquire("scorecard", "--evidence", "evidence", "--out", out)
    assert outcome.exit == 0, outcome.error
    return {str(path.relative_to(out)): path.read_bytes() for path in Path(out).glob("[!.]*/*")}, outcome.result


def cached_files():
    return list(Path(os.environ["XDG_CACHE_HOME"]).rglob("*.gz"))


def take(bench, name, phase, role="train"):
    table = write_table(Path(f"{phase}.csv"), registers(pd_log(3.0, phase)))
    assert bench.acquire("import", table, "--name", name, "--role", role, "--out", "evidence").exit == 0


@pytest.mark.slow
def test_only_the_motor_that_has_a_new_log_is_worked_on_and_a_test_refits_nothing(bench, work):
    take(bench, "hip", 0.0)
    take(bench, "knee", 1.0)
    first = scored(bench)
    assert work() == ["identify hip_0_0", "identify knee_1_0", *["traces"] * 2, *["variation_of"] * 2]
    again = scored(bench, "elsewhere")
    assert (work(), again[0], again[1]["stations"]) == ([], first[0], first[1]["stations"])
    take(bench, "knee", 2.0, "held_out")
    scored(bench)
    assert work() == ["traces"]
    take(bench, "knee", 3.0)
    scored(bench)
    assert work() == ["identify knee_1_0", "traces", "variation_of"]


def test_a_datasheet_costs_no_replay_and_a_changed_model_of_the_users_does(bench, work):
    def model(kg):
        link = f'<body><joint name="hip"/><geom size="0.05" mass="{kg}"/></body>'
        (bench.stations / "leg.xml").write_text(f"<mujoco><worldbody>{link}</worldbody></mujoco>")
        scored(bench)
        return json.loads(Path("scorecard/scorecard.json").read_text())["stations"][0]

    bench.run("sine", "--cycles", 1, "--freq-hz", 4, "--amplitude-rad", 0.05, "--rate-hz", 100, "--out", "evidence")
    bench.station(14, cad={"mjcf": "leg.xml", "joint": "hip"})
    light = model(1)
    assert work() == ["traces", "variation_of"]
    bench.station(14, cad={"mjcf": "leg.xml", "joint": "hip"}, datasheet={"ratio": 6.0})
    assert (model(1)["next_step"]["check"], work()) == ("datasheet", [])
    assert (model(9)["models"]["cad"] != light["models"]["cad"], work()) == (True, ["traces"])


@pytest.mark.parametrize("damage", ["cut", "flipped", "swapped", "no folder"])
def test_a_damaged_cache_is_rebuilt(damage):
    from acquire.scorecard.cache import stage

    calls = []

    @stage
    def squares(count: int) -> list[float]:
        calls.append(count)
        return [*(number**2 for number in range(count)), float("inf")]

    right = [squares(300), squares(400), squares(300)]
    one, other = cached_files()
    first, second = one.read_bytes(), other.read_bytes()
    for path, own, others in ((one, first, second), (other, second, first)):
        path.write_bytes({"cut": own[:-9], "flipped": own[:99] + bytes([own[99] ^ 1]) + own[100:]}.get(damage, others))
    if damage == "no folder":
        one.parent.rename("moved").parent.joinpath(one.parent).write_text("A file is in its way.")
    assert [squares(300), squares(400), squares(300)] == right
    assert calls == [300, 400, 300, 400, *([300] if damage == "no folder" else [])]


def test_the_cache_drops_what_has_been_unused_longest(monkeypatch):
    from acquire.scorecard import cache

    calls = []

    @cache.stage
    def noise(seed: int) -> str:
        calls.append(seed)
        return os.urandom(1000).hex()

    for seed in (1, 2):
        noise(seed)
    for path in cached_files():
        os.utime(path, (1, 1))
    monkeypatch.setattr(cache, "MOST_BYTES", 1.25 * sum(path.stat().st_size for path in cached_files()))
    for seed in (1, 3, 1, 3, 2):
        noise(seed)
    assert calls == [1, 2, 3, 2]
