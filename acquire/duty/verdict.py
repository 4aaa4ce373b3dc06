"""One joint's gait against one twin."""

import dataclasses
import functools
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from acquire.data.tables.gait import Gait
from acquire.duty.demand import Demand, demand_of
from acquire.duty.heating import RUINED_C, Heated, heated, interval_c, time_to_s, times_s
from acquire.errors import BadInput
from acquire.export.opened import OpenedTwin
from acquire.export.twin import without_position_bounds
from acquire.model.actuator import Actuator
from acquire.model.controllers.moteus import Moteus
from acquire.model.envelope import Envelope, Warmth
from acquire.model.heat import PHASES, ROOM_C
from acquire.model.terms.supply_resistance import SupplyResistance
from acquire.plan.tape import Floats
from acquire.twin.draws import draws

MOST_OUTSIDE_SHARE = 0.01
_DRAWS, _SEED, _MOST_POINTS = 24, 0, 120
_ELECTRICAL = ("kt", "resistance")


@dataclass(frozen=True, kw_only=True)
class Conditions:
    """What is None is as on the bench. But a table of torques has no cap unless one is given."""

    minutes: float
    ambient_c: float
    supply_v: float | None
    supply_ohm: float | None
    limit_c: float | None
    kp_nm_rad: float | None
    kd_nm_s_rad: float | None
    cap_nm: float | None
    board_torque: bool


@dataclass(frozen=True)
class Interval:
    value: float | None
    low: float | None
    high: float | None


@dataclass(frozen=True, eq=False, kw_only=True)
class Heat:
    continuous_torque_nm: float
    peak_winding_c: Interval
    rise_k: Interval  # At the end.
    time_to_limit_s: Interval  # None is never. It may lie beyond the minutes that were asked for.
    winding_c: dict[str, Floats]  # With `t_s`, `value`, `low` and `high`.


@dataclass(frozen=True, eq=False, kw_only=True)
class Duty:
    joint: str
    file: Path
    source: str
    survives: bool | None  # None, where only the heat could tell and the twin lacks it.
    overheats: bool
    outside_share: float
    rms_torque_nm: float
    peak_torque_nm: float
    stall_torque_nm: float
    peak_speed_rad_s: float
    top_speed_rad_s: float
    energy_j: float
    regenerated_j: float
    heat: Heat | None
    demand: Demand
    curves: dict[str, tuple[Floats, Floats]]  # The envelope, by the words for its temperature.


class MotorOnDuty:
    """A saved twin under these conditions. It refuses at once if that has no electrical terms."""

    def __init__(self, opened: OpenedTwin, conditions: Conditions) -> None:
        self.opened, self.conditions = opened, conditions
        if lacking := [name for name in _ELECTRICAL if name not in opened.actuator.by_name]:
            raise self.lack(lacking[0], "its torque at speed and its heat")
        self.twin = self._supplied(opened.actuator)
        self.limit_c = conditions.limit_c or opened.saved.winding_limit_c or math.inf
        if conditions.ambient_c >= self.limit_c:
            raise BadInput(
                f"--ambient-c is not under the winding's limit of {self.limit_c:g} °C. Check it, or give --limit-c."
            )
        given = {name: vars(conditions)[name] for name in ("kp_nm_rad", "kd_nm_s_rad", "cap_nm")}
        self.law = opened.export.gains.with_given(**given)

    def lack(self, name: str, unknown: str) -> BadInput:
        saved = self.opened.saved
        why = f"{term.finding} " if (term := saved.terms.get(name)) else ""
        remedy = (
            f"acquire identify --can-id {saved.can_id} --out FOLDER" if saved.can_id else "acquire identify, on a bench"
        )
        return BadInput(
            f"{self.opened.path} lacks the term {name}, so {unknown} cannot be told. {why}To measure it: {remedy}"
        )

    @property
    def supply(self) -> dict[str, float]:
        assert isinstance(self.twin.controller, Moteus)
        sag = self.twin.by_name.get(SupplyResistance.name, SupplyResistance())
        return {"supply_v": self.twin.controller.supply_v, "supply_ohm": vars(sag)["ohm"]}

    def _supplied(self, twin: Actuator) -> Actuator:
        twin, supply_ohm = without_position_bounds(twin), self.conditions.supply_ohm
        board = twin.controller
        assert isinstance(board, Moteus)
        twin = dataclasses.replace(
            twin, controller=dataclasses.replace(board, supply_v=self.conditions.supply_v or board.supply_v)
        )
        return twin if supply_ohm is None else twin.with_terms(SupplyResistance(supply_ohm))

    @functools.cached_property
    def _drawn(self) -> list[Actuator]:
        return [
            draw.twin for draw in draws(self.twin, self.opened.covariance, self.opened.export.variation, _DRAWS, _SEED)
        ]

    def duty(self, gait: Gait) -> Duty:
        conditions, duration_s = self.conditions, 60 * self.conditions.minutes
        demand = demand_of(gait, self.twin, self.law, is_counted=conditions.board_torque)
        # A loop's own cap is in what it asks for already.
        envelope = Envelope(self.twin, (gait.commands is None and conditions.cap_nm) or math.inf)
        course, heat = heated(self.twin, demand, t_s := times_s(duration_s), conditions.ambient_c), None
        within = Heated(*np.array(course)[:, t_s <= duration_s])
        if lasting := envelope.at_the_limit(self.limit_c - ROOM_C, conditions.ambient_c - ROOM_C):
            heat = self._heat(demand, course, len(within.t_s), lasting[0])
        hottest = int(np.where(within.winding_c <= self.limit_c, within.winding_c, -math.inf).argmax())
        cold, warm = (Warmth(within.winding_c[at] - ROOM_C, within.flux_share[at]) for at in (0, hottest))
        curves = {f"at {ROOM_C + warmth.winding_k:.0f} °C": envelope.curve(warmth) for warmth in (cold, warm)}
        most_nm = np.interp(demand.speed_rad_s * np.sign(demand.asked_nm), *envelope.curve(warm))
        is_outside = (np.abs(demand.asked_nm) > most_nm) | (np.abs(demand.speed_rad_s) > envelope.top_rad_s(warm))
        usual = Warmth(float(within.winding_c.mean()) - ROOM_C, float(within.flux_share.mean()))
        current_a = envelope.current_a(demand.torque_nm, usual.flux_share)
        power_w = PHASES * current_a * envelope.volts(current_a, demand.speed_rad_s, usual)
        outside_share, overheats = (
            demand.mean(is_outside.astype(np.float64)),
            bool(within.winding_c.max() >= self.limit_c),
        )
        return Duty(
            joint=gait.name,
            file=gait.path,
            source="torque" if gait.commands is None else "commands",
            survives=False if overheats or outside_share > MOST_OUTSIDE_SHARE else True if heat else None,
            overheats=overheats,
            outside_share=outside_share,
            rms_torque_nm=math.sqrt(demand.mean(demand.torque_nm**2)),
            peak_torque_nm=float(np.abs(demand.torque_nm).max()),
            stall_torque_nm=float(envelope.most_nm(np.zeros(1), warm)[0]),
            peak_speed_rad_s=float(np.abs(demand.speed_rad_s).max()),
            top_speed_rad_s=envelope.top_rad_s(cold),
            energy_j=duration_s * demand.mean(power_w.clip(min=0.0)),
            regenerated_j=duration_s * demand.mean((-power_w).clip(min=0.0)),
            heat=heat,
            demand=demand,
            curves=curves,
        )

    def _heat(self, demand: Demand, course: Heated, rows: int, continuous_nm: float) -> Heat:
        t_s, ambient_c = course.t_s, self.conditions.ambient_c
        low_c, high_c = interval_c(course, [heated(twin, demand, t_s, ambient_c) for twin in self._drawn], ambient_c)
        lines_c = {"value": course.winding_c, "low": low_c, "high": high_c}
        last = min(rows - 1, int(np.sum(course.winding_c < RUINED_C)))
        shown = np.unique(np.linspace(0, last, _MOST_POINTS + 1).round().astype(int))
        return Heat(
            continuous_torque_nm=continuous_nm,
            peak_winding_c=Interval(*(float(line[:rows].max()) for line in lines_c.values())),
            rise_k=Interval(*(float(line[rows - 1] - ambient_c) for line in lines_c.values())),
            time_to_limit_s=Interval(
                *(time_to_s(t_s, line, self.limit_c) for line in (course.winding_c, high_c, low_c))
            ),
            winding_c={name: line[shown].round(2) for name, line in {"t_s": t_s, **lines_c}.items()},
        )
