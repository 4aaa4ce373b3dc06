"""Setting a stopped board's position. That is no configuration, and is lost at power-off."""

import moteus
from moteus import Register

from acquire.bus.board import read_registers
from acquire.bus.exchange import Exchanger
from acquire.protocol import frames


def home_state(exchanger: Exchanger, can_id: int) -> int:
    return int(read_registers(exchanger, can_id, {Register.HOME_STATE: moteus.INT8})[Register.HOME_STATE])


def set_position(exchanger: Exchanger, can_id: int, position_rev: float, *, exactly: bool) -> None:
    """If not `exactly`, the board shifts by the nearest whole number of its encoder's turns."""
    controller = moteus.Controller()
    make = controller.make_set_output_exact if exactly else controller.make_set_output_nearest
    exchanger.ask_patiently(can_id, frames.padded(make(position=position_rev, query=True).data))


def forget_home(exchanger: Exchanger, can_id: int) -> None:
    command = moteus.Controller().make_require_reindex().data + frames.QUERY
    exchanger.ask_patiently(can_id, frames.padded(command))
