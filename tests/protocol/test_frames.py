import math
import struct

import moteus
import pytest
from hypothesis import given
from hypothesis import strategies as st
from moteus import Register

from acquire.protocol import firmware, frames, lines

FLOATS = st.floats(width=32, allow_nan=False)


def library(version=0):
    query = moteus.QueryResolution()
    if version >= 0x107:
        query.d_current = query.abs_position = query.power = moteus.F32
    query.q_current = query.voltage = query.temperature = moteus.F32
    query._extra = {
        Register.CONTROL_POSITION: moteus.F32,
        Register.CONTROL_VELOCITY: moteus.F32,
        Register.MILLISECOND_COUNTER: moteus.INT32,
    }
    return moteus.Controller(query_resolution=query)


@given(st.tuples(FLOATS | st.just(math.nan), *[FLOATS] * 5), st.sampled_from([0x105, 0x107, 0x109, 0x10A, 0x10100]))
def test_a_motion_frame_is_byte_equal_to_the_librarys(values, version):
    names = ("position", "velocity", "feedforward_torque", "kp_scale", "kd_scale", "maximum_torque")
    limit = -1.0 if version >= 0x10A else None
    built = library(version).make_position(
        **dict(zip(names, values, strict=True)),
        watchdog_timeout=0.25,
        velocity_limit=limit,
        accel_limit=limit,
        ilimit_scale=0.0 if version >= 0x107 else None,
        query=True,
    )
    assert frames.MotionTemplate(version).pack(frames.Command(*values)) == frames.padded(built.data)
    assert built.expected_reply_size <= 64


def test_stop_and_query_are_byte_equal_to_the_librarys():
    driver_faults = library().make_custom_query(dict.fromkeys((0x140, 0x141), moteus.INT32))
    assert frames.padded(library().make_stop(query=True).data + driver_faults.data) == frames.STOP
    assert frames.padded(library().make_query().data) == frames.QUERY


def test_an_oversize_frame_is_never_made():
    with pytest.raises(ValueError, match="64 bytes"):
        frames.padded(bytes(65))


REPLY = bytes.fromhex("21000a 2c0401" + "0000803f" * 4 + "2e0d" + "0000c041" * 2 + "210f66 2e38" + "00000040" * 2)
REPLY += bytes.fromhex("2970 ffffffff")


def test_a_reply_reads_as_the_library_reads_it_in_whatever_order_it_comes():
    values = moteus.parse_registers(REPLY).response
    expected = tuple(values[register] for register in frames.SAMPLE_REGISTERS)
    assert frames.parse_sample(frames.padded(REPLY))[:-3] == expected
    assert frames.parse_sample(REPLY[3:] + REPLY[:3])[:-3] == expected


def reply_to(query):
    """Each read is answered in its own form, and each register holds its number plus one."""
    reply, rest = b"", list(query.rstrip(frames.PADDING))
    while rest:
        code = rest.pop(0)
        head = [code + 0x10, *([] if code & 3 else [rest.pop(0)]), first := rest.pop(0)]
        count = code & 3 or head[1]
        reply += bytes(head) + struct.pack(f"<{count}{'bhif'[code >> 2 & 3]}", *range(first + 1, first + 1 + count))
    return reply


@pytest.mark.parametrize(
    ("version", "has_sensor", "more"),
    [(0x106, True, {0x00A}), (0x10100, False, {0x005, 0x007}), (0x10100, True, {0x00A, 0x007})],
)
def test_the_power_and_the_motors_temperature_fit_a_frame_and_read_as_the_library_reads_them(version, has_sensor, more):
    template = frames.MotionTemplate(version, motor_sensor=has_sensor)
    asked = moteus.parse_registers(template.pack(frames.Command(0, 0, 0, 1, 1, 1)))
    assert {*more, *frames.SAMPLE_REGISTERS} <= set(dict(asked.query))
    assert asked.command.get(0x02B) == (0 if version >= 0x107 else None)
    reply = reply_to(template.query)
    values = moteus.parse_registers(reply).response
    assert len(reply) <= 64
    expected = [values[register] for register in frames.SAMPLE_REGISTERS]
    expected += [values[register] if register in more else math.nan for register in (0x00A, 0x005, 0x007)]
    assert list(frames.parse_sample(frames.padded(reply))) == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize("length", range(0, len(REPLY), 5))
def test_a_reply_that_is_cut_short_is_no_sample(length):
    assert frames.parse_sample(REPLY[:length]) is None


@pytest.mark.parametrize(
    "line", [b"rcv 100 2100 e B F r f-1", b"rcv 0100 2100 e B F r f-1", b"rcv 0100 2100 e B F r x-1"]
)
def test_every_adapter_generation_is_understood(line):
    assert lines.parse_received(line) == (0x100, b"\x21\x00")


def test_an_empty_payload_is_a_frame_and_a_line_cut_short_is_not():
    assert lines.parse_received(b"rcv 0100  e B F r x-1") == (0x100, b"")
    assert lines.parse_received(b"rcv 0100 2100") is None


def test_the_counter_may_wrap():
    assert firmware.elapsed_ms(2**31 - 2, -(2**31) + 3) == 5


def test_serial_numbers_read_as_moteus_tool_prints_them():
    assert firmware.serial_text((0x00250041, 0x3553500A, 0x20373931)) == "ACUAQTVTUAogNzkx"
