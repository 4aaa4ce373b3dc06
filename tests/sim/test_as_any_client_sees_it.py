"""The unmodified `moteus` library and `moteus_tool` against `acquire sim`."""

import asyncio
import json
import sys

import moteus
import pytest
from moteus import Register

from tests.support.rig import HostStalled, on_a_rig


def tool(rig, *arguments):
    process = rig.spawn([sys.executable, "-m", "moteus.moteus_tool", "--fdcanusb", rig.port, *arguments])
    stdout, stderr = process.communicate(timeout=120)
    if process.returncode:
        raise HostStalled(stderr)  # On a pty the library gives a reply 0.2 s.
    return stdout


def with_library(rig, work):
    async def main():
        transport = moteus.Fdcanusb(rig.port)
        try:
            return await asyncio.wait_for(work(transport), 30)
        except (AttributeError, RuntimeError) as error:
            raise HostStalled from error
        finally:
            transport.close()

    return asyncio.run(main())


@pytest.mark.parametrize("generation", ["2025-07", "2026"])
@on_a_rig
def test_the_library_finds_and_moves_a_board(rig, generation):
    async def work(transport):
        found = await transport.discover()
        board = moteus.Controller(4, transport=transport)
        for _ in range(40):
            state = await board.set_position(position=0.05, watchdog_timeout=float("nan"), query=True)
            await asyncio.sleep(0.01)
        return sorted(each.can_id for each in found), state.values

    ids, values = with_library(rig.serve("--adapter", generation, can_ids=(4, 13)), work)
    assert ids == [4, 13]
    assert (values[Register.MODE], values[Register.VOLTAGE]) == (10, 24)
    assert values[Register.POSITION] == pytest.approx(0.05, abs=0.01)


@on_a_rig
@pytest.mark.slow
def test_moteus_tool_reads_and_stops_a_board(rig):
    async def energise(transport):
        await moteus.Controller(14, transport=transport).set_position(watchdog_timeout=float("nan"))

    with_library(rig.serve(), energise)
    assert json.loads(tool(rig, "-t", 14, "--info"))["serial_number"] == "SIMULATE00000014"
    config = tool(rig, "-t", 14, "--dump-config").splitlines()
    assert "servo.pid_position.kp 4.000000" in config
    assert len(config) > 1800
    assert rig.wire()[-1].mode == 10
    tool(rig, "-t", 14, "--stop")
    assert rig.acquire("inventory", "--port", rig.port).result["boards"][0]["mode"] == 0
