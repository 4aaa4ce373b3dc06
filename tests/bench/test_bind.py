import asyncio
import os
import select

import moteus
import pytest

from tests.support.bench import write_station
from tests.support.rig import ACQUIRE, HostStalled, on_a_rig

REAL = "ACUAQTVTUAogNzkx"
AS_REAL = f"import acquire.sim.commissioning as c; c.simulated_serial = lambda _: {REAL!r}"


def paste(port, lines):
    async def main():
        transport = moteus.Fdcanusb(port)
        stream = moteus.Stream(moteus.Controller(14, transport=transport), use_flow_control=False)
        try:
            for line in lines:
                await asyncio.wait_for(stream.command(line.encode()), 10)
        except (TimeoutError, RuntimeError) as error:
            raise HostStalled from error
        finally:
            transport.close()

    asyncio.run(main())


@pytest.mark.slow
@on_a_rig
def test_from_a_factory_board_to_the_first_tape(rig):
    rig.serve("--factory", patch=AS_REAL)
    (rig.stations / "can14.toml").unlink()
    tape = ("tape", "--speed", "fast")
    assert "acquire bind --can-id 14" in rig.finish(rig.start(*tape)).error
    assert rig.acquire("bind", "--can-id", 14, "--port", rig.port).exit == 3
    assert not (rig.stations / "can14.toml").exists()

    bound = rig.acquire("bind", "--can-id", 14, "--port", rig.port, "--yes")
    assert (bound.exit, bound.result["serial"], bound.result["conf"][-1]) == (0, REAL, "conf write")
    assert "\n".join(bound.result["conf"]) in bound.screen
    assert rig.finish(rig.start(*tape)).codes == ["position_bounds"]
    assert not any(frame.written for frame in rig.wire())

    paste(rig.port, bound.result["conf"])
    outcome = rig.finish(rig.start(*tape))
    assert (outcome.exit, outcome.record["simulated"], outcome.record["board"]["serial"]) == (0, False, REAL)


@on_a_rig
def test_an_unbound_station_asks_on_a_terminal_and_keeps_its_comments(rig):
    rig.serve(patch=AS_REAL)
    path = write_station(rig.stations, 14)
    path.write_text("# Mind the cable.\n" + path.read_text().replace("cap_nm = 1.0", "cap_nm = 1.0  # fuse"))
    sine = ("sine", "--freq-hz", 4, "--cycles", 1)
    assert rig.finish(rig.start(*sine)).codes == ["unbound"]

    ours, theirs = os.openpty()
    process = rig.spawn(rig.command(*sine), stdin=theirs, stdout=theirs, stderr=theirs)
    screen, answered = b"", False
    while process.poll() is None:
        screen += os.read(ours, 65536) if select.select([ours], [], [], 0.05)[0] else b""
        if b"[y/N]" in screen and not answered:
            answered = os.write(ours, b"y\n")
    os.close(ours)
    os.close(theirs)
    if not rig.records():
        raise HostStalled(screen)
    assert (process.returncode, bool(answered)) == (0, True)
    assert all(words in path.read_text() for words in ("# Mind the cable.", "# fuse", f'serial = "{REAL}"'))


@on_a_rig
def test_binding_to_a_simulated_board_keeps_the_real_serial(rig):
    rig.serve(serial=REAL, output_sign=1)
    assert rig.finish(rig.spawn([*ACQUIRE, "bind", "--can-id", 14, "--port", rig.port, "--yes", "--json"])).exit == 0
    assert REAL in (rig.stations / "can14.toml").read_text()


@on_a_rig
def test_a_new_station_gets_the_limits_that_are_given_or_typed_and_keeps_them(rig):
    rig.serve()
    (path := rig.stations / "can14.toml").unlink()
    bind = ["bind", "--can-id", 14, "--port", rig.port]
    answers = [
        (b"amplitude_rad: ", b"0,4\n"),
        (b"decimal mark", b"0.4\n"),
        (b"speed_rad_s: ", b"\n"),
        (b"[y/N]", b"y\n"),
    ]
    ours, theirs = os.openpty()
    process, screen = rig.spawn([*ACQUIRE, *bind, "--cap-nm", 0.7], stdin=theirs, stdout=theirs, stderr=theirs), b""
    while select.select([ours], [], [], 0.05)[0] or process.poll() is None:
        screen += os.read(ours, 65536) if select.select([ours], [], [], 0)[0] else b""
        asked = screen.count(b"cautious") + screen.count(b"[y/N]")
        if asked > 4 - len(answers):
            words, answer = answers.pop(0)
            assert words in screen
            os.write(ours, answer)
    os.close(ours)
    os.close(theirs)
    assert (process.returncode, b"acquire tune --can-id 14 --port" in screen) == (0, True)
    text = path.read_text()
    assert all(line in text for line in ("cap_nm = 0.7\n", "amplitude_rad = 0.4\n", "max_speed_rad_s = 2.0\n"))
    assert (rig.acquire(*bind, "--yes", "--cap-nm", 5).exit, path.read_text()) == (2, text)
