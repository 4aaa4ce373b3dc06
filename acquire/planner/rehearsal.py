"""Playing a tape on the twin, before it is played on the motor."""

import dataclasses
from typing import NamedTuple

import numpy as np

from acquire.backends.replay import replay
from acquire.data.log import Log
from acquire.model.actuator import Actuator
from acquire.model.commands import Commands
from acquire.model.controllers.moteus import Moteus
from acquire.model.heat import ROOM_C, Warming
from acquire.plan.station import Station
from acquire.plan.tape import Floats, Tape
from acquire.safety.winding import COOL_SHARE

ROOM = 0.8  # Of each limit, what the twin may use. The motor will differ.
_WARMEST_SHARE, _HEAT_STEP_S = 0.97, 0.1


class Rehearsal(NamedTuple):
    """The log that would be left, and the share that it would use of each limit. NaN where the twin blew up."""

    log: Log
    speed_share: float
    torque_share: float
    straying_share: float  # Of the lag that is allowed, or of the margin of the travel.
    heat_share: float  # Of the way from the room to the winding's limit, if it began as warm as it may.

    def is_within(self, share: float = ROOM) -> bool:
        """With this much of the speed limit and of the cap. A shaft that hardly moves is no good either."""
        has_moved = np.ptp(self.log.position_rad) >= np.ptp(self.log.commands.position_rad) / 2
        return bool(self.speed_share < share and self.torque_share < share and self.straying_share < ROOM and has_moved)

    @property
    def stays_cool(self) -> bool:
        return self.heat_share < _WARMEST_SHARE


def _heat_share(tape: Tape, twin: Actuator, like: Log, counted_nm: Floats) -> float:
    """Hard work is left out as the winding warms, so then only its worst stretch counts."""
    if not (like.electrical and "winding_rth" in twin.by_name):
        return 0.0
    assert isinstance(twin.controller, Moteus)
    nm_per_a = twin.controller.position_loop(0.0).drive.motor.kt_nm_a / twin.controller.output_per_rotor
    room_k, peak_k, rows = like.electrical.limit_c - ROOM_C, 0.0, max(1, round(_HEAT_STEP_S * tape.rate_hz))
    for stretch in [span.rows for span in tape.spans if span.until == "warm"] or [slice(None)]:
        warming, squares_a2 = Warming(twin.terms), (counted_nm[stretch] / nm_per_a) ** 2
        warming.joint.winding_k = COOL_SHARE * room_k
        warming.joint.housing_k = (like.rises_k[1] + warming.joint.winding_k) / 2  # It goes on warming.
        for block_a2 in np.add.reduceat(squares_a2, np.arange(0, len(squares_a2), rows)).tolist():
            peak_k = max(peak_k, warming.after(rows / tape.rate_hz, block_a2 / rows)[0])
    return peak_k / room_k


def rehearsed(tape: Tape, twin: Actuator, station: Station, like: Log) -> Rehearsal:
    """From where `like` began."""
    gains = station.gains
    assert isinstance(twin.controller, Moteus)
    kp_nm_rad, kd_nm_s_rad = (gains.kp_nm_rad, gains.kd_nm_s_rad) if gains else twin.controller.own_gains
    wanted_rad, everywhere = like.origin_rad + tape.position_rad, np.ones(len(tape), bool)
    columns = wanted_rad, tape.velocity_rad_s, tape.feedforward_nm, kp_nm_rad * tape.kp_scale
    log = dataclasses.replace(
        like,
        rate_hz=tape.rate_hz,
        pulled_nm=None,
        t_s=np.arange(len(tape)) / tape.rate_hz,
        position_rad=wanted_rad,
        commands=Commands(*map(np.array, (*columns, kd_nm_s_rad * tape.kd_scale, tape.cap_nm))),
        powered=everywhere,
        scored=everywhere,
        temperature_c=None,
        electrical=None,
        clock_rate=1.0,
        powered_s=like.powered_s + like.duration_s,
    )
    position_rad, torque_nm, speed_rad_s, _ = replay(twin, log)
    held, (low_rad, high_rad) = tape.kp_scale > 0, station.span_rad(station.limits.amplitude_rad)
    beyond_rad = np.maximum(position_rad - like.origin_rad - high_rad, low_rad - position_rad + like.origin_rad)
    lag_share = np.abs(position_rad - wanted_rad)[held].max() / station.following_error_rad
    return Rehearsal(
        dataclasses.replace(log, position_rad=position_rad, torque_nm=torque_nm),
        np.abs(speed_rad_s).max() / station.limits.max_speed_rad_s,
        np.abs(torque_nm).max() / station.limits.cap_nm,
        np.max([lag_share, beyond_rad.max() / station.travel_margin_rad]),
        _heat_share(tape, twin, like, torque_nm),
    )
