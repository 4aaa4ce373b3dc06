"""Imported logs, made ready to be replayed."""

import dataclasses
import math
from collections.abc import Container, Iterator, Sequence
from typing import Any

import numpy as np
import scipy

from acquire.data.log import Log
from acquire.data.reading import FEWEST_ROWS
from acquire.data.signals import between_known
from acquire.evidence.imported import ImportedLog
from acquire.evidence.record import Record
from acquire.model.commands import Commands
from acquire.model.controllers.plain import PlainPD, VoltageP
from acquire.plan.station import GRAVITY_M_S2
from acquire.plan.tape import Floats
from acquire.review.ledger import Entry

_MOST_UNEXPLAINED = 0.2  # Of the setpoint's travel over a few rows, what its velocity may leave unexplained.
_A_FEW_ROWS = 10
_LEAST_STEP_SHARE = 0.02  # Of the mean time between rows.
_FINEST_STEP_RAD = 1e-6
_TRIFLING_ROWS = 3
_PLAINLY_LESS = 0.5


def replayable(usable: Sequence[Entry]) -> dict[str, Log]:
    """Those of one control law: that of the first training log."""
    commanded = (entry for entry in usable if entry.record["controller"])
    ordered = sorted(commanded, key=lambda entry: entry.record["role"] != "train")
    logs = [log_of_imported(entry.load_imported(), entry.label) for entry in ordered]
    logs = [log for log in logs if log.scored.sum() >= FEWEST_ROWS and np.ptp(log.position_rad[log.scored])]
    return {log.name: log for log in logs if log.controller.law == logs[0].controller.law}


def notes_on_imports(usable: Sequence[Entry], replayed: Container[str]) -> Iterator[str]:
    if others := {other for entry in usable for other in entry.record["moved_with"]}:
        yield f"It moved together with {len(others)} other joints. The twin predicts that motion, and no other."
    for label, record in ((entry.label, entry.record) for entry in usable):
        yield from (f"{label}: {doubt}" for doubt in record.get("doubts", ()))
        if record["controller"] and label not in replayed:
            yield f"{label} is not replayed: it has another control law, or the shaft hardly moves in it."
        if not record["controller"] and record["role"] == "held_out":
            yield f"{label} is held out and cannot be replayed, so it is used for nothing. Import it to train."
        for cause, count in record["left_out"].items():
            if count["rows"] > _TRIFLING_ROWS:
                share = f"{count['rows']} of {record['rows']} rows, in {count['stretches']} stretches"
                yield f"Left out of {label}, since {cause}: {share}."
    if len({bool(entry.record["load"]) for entry in usable if entry.label in replayed}) > 1:
        yield "Only some logs declare a load, and the others are taken to carry none. Give each its --mass-kg."
    if any((entry.record["controller"] or {}).get("basis") == "regressed" for entry in usable):
        yield "The gains are regressed from the control torque, and are not the board's own settings."


def log_of_imported(imported: ImportedLog, name: str) -> Log:
    """For one that has a controller."""
    record, raw, t_s = imported.record, imported.raw, imported.t_s
    law, left_out, step_rad = record["controller"], raw["left_out"], position_step_rad(imported)
    wanted_rad, wanted_rad_s, feedforward_nm = (
        between_known(t_s, t_s, raw.get(channel, np.zeros(len(t_s))))
        for channel in ("cmd_position_rad", "cmd_velocity_rad_s", "cmd_feedforward_nm")
    )
    setpoint_is_interpolated = _is_interpolated(t_s, wanted_rad, wanted_rad_s)
    if setpoint_is_interpolated and record["clock_tick_s"]:
        t_s = _retimed(t_s, record["clock_tick_s"], wanted_rad, wanted_rad_s, step_rad)
    ratio, powered = record["output_per_rotor"] or 1.0, raw.get("powered", np.ones(len(t_s), bool))
    if law["law"] == VoltageP.law:
        controller: PlainPD = VoltageP(step_rad, ratio)
        gains = law["duty_per_rad"] * law["supply_v"], 0.0, law["most_duty"] * law["supply_v"]
    else:
        controller = PlainPD(step_rad, ratio, law.get("ki_nm_rad_s", 0.0), law.get("ilimit_nm", 0.0))
        gains = law["kp_nm_rad"], law["kd_nm_s_rad"], law["cap_nm"] or math.inf
    torque_nm = raw.get("torque_nm", raw.get("control_torque_nm"))  # A plain loop gives what it asks for.
    log = Log(
        name=name,
        role=record["role"],
        controller=controller,
        rate_hz=record["timing"]["achieved_rate_hz"],
        t_s=t_s,
        position_rad=imported.position_rad,
        torque_nm=imported.torque_nm if torque_nm is None else between_known(t_s, t_s, torque_nm),
        commands=Commands(wanted_rad, wanted_rad_s, feedforward_nm, *(np.full(len(t_s), gain) for gain in gains)),
        powered=np.r_[powered[0], powered[:-1]],
        scored=~left_out,
        temperature_c=raw.get("temperature_c"),
        setpoint_is_interpolated=setpoint_is_interpolated,
        reset_rows=left_out | (np.arange(len(t_s)) == 0),
        zero_set_by="" if record["source"]["format"] == "bam" else record["source"]["sha256"],
        **_carried(record["load"]),
    )
    return dataclasses.replace(log, torque_follows_its_row=_follows_its_row(log, raw.get("control_torque_nm")))


def _follows_its_row(log: Log, control_nm: Floats | None) -> bool:
    """Some loggers note the torque that a row's command gives, and others the torque that it finds."""
    if not log.has_torque:
        return False
    torque_nm, wanted_rad, wanted_rad_s, feedforward_nm, kp, kd, cap_nm = log.torque_nm, *log.commands
    torque_nm = torque_nm if control_nm is None else control_nm
    sent_nm, felt_nm = (
        feedforward_nm + kp * wanted_rad + kd * wanted_rad_s,
        kp * log.position_rad + kd * log.speed_rad_s,
    )
    misses_nm = np.array(
        [torque_nm - np.clip(line - felt_nm, -cap_nm, cap_nm) for line in (sent_nm, np.roll(sent_nm, 1))]
    )
    own_nm, before_nm = np.nanmean(np.abs(misses_nm[:, log.scored & log.powered][:, 1:]), axis=1)
    return bool(own_nm < _PLAINLY_LESS * before_nm)


def position_step_rad(imported: ImportedLog) -> float:
    """The least usual change, which is the encoder's step if the shaft was ever slow."""
    changes_rad = np.abs(np.diff(imported.position_rad))
    changes_rad = changes_rad[changes_rad > _FINEST_STEP_RAD]
    return float(np.quantile(changes_rad, 0.01)) if len(changes_rad) else _FINEST_STEP_RAD


def _carried(load: Record | None) -> dict[str, Any]:
    if not load:
        return {}
    mass_kg, arm_m, rod_kg = load["mass_kg"], load["arm_m"], load["arm_mass_kg"]
    return {
        "carried_nm": (mass_kg + rod_kg / 2) * GRAVITY_M_S2 * arm_m,
        "carried_kg_m2": (mass_kg + rod_kg / 3) * arm_m**2,
    }


def _is_interpolated(t_s: Floats, wanted_rad: Floats, wanted_rad_s: Floats) -> bool:
    """Whether the commanded velocity is that of the commanded position."""
    travelled_rad = np.r_[0.0, np.cumsum(np.diff(t_s) * (wanted_rad_s[1:] + wanted_rad_s[:-1]) / 2)]
    every = max(_A_FEW_ROWS, round(0.15 * len(t_s) / t_s[-1]))
    moved_rad, unexplained_rad = (np.abs(np.diff(line[::every])) for line in (wanted_rad, wanted_rad - travelled_rad))
    return bool(unexplained_rad.sum() < _MOST_UNEXPLAINED * moved_rad.sum())


def _retimed(t_s: Floats, tick_s: float, wanted_rad: Floats, wanted_rad_s: Floats, step_rad: float) -> Floats:
    """A gliding setpoint is a finer clock than a coarse one: the time between two rows is its move over its speed.

    This is the least-squares blend of both, and of the mean time between rows.
    """
    mean_s, speeds_rad_s = t_s[-1] / (len(t_s) - 1), (wanted_rad_s[1:] + wanted_rad_s[:-1]) / 2
    trusts = 1 / (step_rad + np.abs(np.diff(wanted_rad_s)) * mean_s / 100) ** 2
    weights = trusts * speeds_rad_s**2 + 1 / mean_s**2
    pulls = trusts * speeds_rad_s * np.diff(wanted_rad) + 1 / mean_s - weights * np.diff(t_s)
    bands = np.array([np.r_[0.0, -weights], np.r_[weights, 0.0] + np.r_[0.0, weights] + 12 / tick_s**2])
    steps_s = np.diff(t_s + scipy.linalg.solveh_banded(bands, np.r_[0.0, pulls] - np.r_[pulls, 0.0]))
    return np.cumsum(np.r_[0.0, np.maximum(steps_s, _LEAST_STEP_SHARE * mean_s)])
