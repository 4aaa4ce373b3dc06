"""Playing a tape on the twin, before it is played on the motor."""

import dataclasses
from typing import NamedTuple

import numpy as np

from acquire.backends.replay import replay
from acquire.data.log import Log
from acquire.model.actuator import Actuator
from acquire.model.commands import Commands
from acquire.model.controllers.moteus import Moteus
from acquire.plan.station import Station
from acquire.plan.tape import Tape

ROOM = 0.8  # Of each limit, what the twin may use. The motor will differ.


class Rehearsal(NamedTuple):
    """The log that would be left, and the share that it would use of each limit. NaN where the twin blew up."""

    log: Log
    speed_share: float
    torque_share: float
    straying_share: float  # Of the lag that is allowed, or of the margin of the travel.

    def is_within(self, share: float = ROOM) -> bool:
        """With this much of the speed limit and of the cap. A shaft that hardly moves is no good either."""
        has_moved = np.ptp(self.log.position_rad) >= np.ptp(self.log.commands.position_rad) / 2
        return bool(self.speed_share < share and self.torque_share < share and self.straying_share < ROOM and has_moved)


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
    )
