"""The options that commands share. Each is declared once, for the command line, campaigns and Python."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from annotated_types import Ge, Gt, Le

from acquire.errors import BadInput
from acquire.plan.command_lines import CommandLines
from acquire.plan.options import ONLY_ONCE, Option, declared_options, validate_options
from acquire.plan.station import MAX_RATE_HZ, MIN_RATE_HZ

_T = TypeVar("_T")

CanId = Annotated[int, "The station: its board's CAN id.", Ge(1), Le(126), ONLY_ONCE]
Stations = Annotated[Path | None, "The folder of station files. Default: $ACQUIRE_STATIONS, else ./stations."]
Inject = Annotated[tuple[str, ...], "Rehearse a failure on the simulator, as in fault:33@1.5. May be repeated."]
CanPrefix = Annotated[int | None, "The boards' can.prefix. Default: those that the stations name.", Ge(0), Le(0x1FFF)]
Countdown = Annotated[float, "Seconds of warning before it starts.", Ge(0), Le(600)]
Out = Annotated[Path | None, "The folder for the evidence. Default: evidence/<date>."]
DryRun = Annotated[bool, "Use the simulator, and open no real device."]
Fast = Annotated[bool, "With --dry-run: in virtual time."]
Note = Annotated[str, "Text to keep with the evidence."]
Hold = Annotated[tuple[int, ...], "Other stations to keep at their origins meanwhile, as in 12,13.", Ge(1), Le(126)]
Also = Annotated[tuple[int, ...], "Other stations that play it too, each within its own limits.", Ge(1), Le(126)]


@dataclass(frozen=True, kw_only=True)
class BusFlags:
    port: Annotated[Path | None, "The fdcanusb. Found by itself when exactly one is attached.", ONLY_ONCE] = None
    channel: Annotated[str | None, "A python-can channel instead, such as can0.", ONLY_ONCE] = None
    interface: Annotated[str | None, "That channel's python-can interface. Default: socketcan."] = None
    can_disable_brs: Annotated[bool, "Turn bit-rate switching off, for marginal wiring. It is slower."] = False
    stations: Stations = None

    def __post_init__(self) -> None:
        if self.port and self.channel:
            raise BadInput("--port and --channel each name a bus. Give one of them.")
        if self.interface and not self.channel:
            raise BadInput("--interface needs --channel, as in --channel can0.")

    def command_lines(self, tty: str | None = None) -> CommandLines:
        return CommandLines(**{each.name: getattr(self, each.name) for each in fields(BusFlags)}, tty=tty)


@dataclass(frozen=True, kw_only=True)
class TargetFlags(BusFlags):
    dry_run: DryRun = False
    fast: Fast = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.fast and not self.dry_run:
            raise BadInput("--fast is for the simulator only. Add --dry-run, or for the quick tape use --speed fast.")

    def command_lines(self, tty: str | None = None) -> CommandLines:
        return replace(super().command_lines(tty), dry_run=self.dry_run)


@dataclass(frozen=True, kw_only=True)
class JobFlags(TargetFlags):
    inject: Inject = ()
    out: Out = None
    countdown: Countdown = 5.0
    camera: Annotated[bool, "Film each run with the RealSense."] = False
    camera_serial: Annotated[str | None, "Which camera, where there are several."] = None
    camera_exposure_us: Annotated[float | None, "A fixed exposure. Default: as the camera is set.", Ge(1)] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.inject and not self.dry_run:
            raise BadInput("--inject is for the simulator only. Add --dry-run, or give it to acquire sim.")
        if (self.camera_serial or self.camera_exposure_us) and not self.camera:
            raise BadInput("--camera-serial and --camera-exposure-us need --camera. Add it.")


@dataclass(frozen=True, kw_only=True)
class RecordFlags:
    out: Out = None
    name: Annotated[str | None, "The name of the files. Default: the kind's."] = None
    note: Note = ""
    countdown: Countdown = 0.0
    dry_run: DryRun = False
    fast: Fast = False
    inject: Inject = ()

    def __post_init__(self) -> None:
        if (self.fast or self.inject) and not self.dry_run:
            raise BadInput("--fast and --inject are for the simulator only. Add --dry-run.")


@dataclass(frozen=True, kw_only=True)
class CampaignFlags(JobFlags):
    can_id: Annotated[
        tuple[int, ...], "The stations for the steps that name none, as in 1,4,14.", Ge(1), Le(126), ONLY_ONCE
    ] = ()
    resume: Annotated[bool, "Leave out the runs that the last attempt left usable, and keep its origins."] = False
    hold: Hold = ()
    also: Also = ()


@dataclass(frozen=True, kw_only=True)
class StepFlags:
    can_id: CanId
    hold: Hold = ()
    also: Also = ()
    name: Annotated[str | None, "The name of the files. Default: can<N>_<kind>."] = None
    cap_nm: Annotated[float | None, "The torque cap: at most the station's, which is the default.", Gt(0)] = None
    amplitude_rad: Annotated[float | None, "The furthest travel from the origin: at most the station's.", Ge(0.001)] = (
        None
    )
    kp_scale: Annotated[float, "A multiple of the station's stiffness.", Gt(0)] = 1.0
    kd_scale: Annotated[float, "A multiple of the station's damping.", Gt(0)] = 1.0
    rate_hz: Annotated[int | None, "Default: the station's, else 400.", Ge(MIN_RATE_HZ), Le(MAX_RATE_HZ)] = None
    repeat: Annotated[int, "How many times to play it.", Ge(1), Le(100)] = 1
    role: Annotated[
        Literal["train", "held_out"] | None,
        "Whether it may teach a twin, or only judge one. Default: train for gravity, friction and chirp.",
    ] = None
    note: Note = ""


def options_of(*declarations: Callable[..., Any]) -> dict[str, Option]:
    return {name: option for each in declarations for name, option in declared_options(each).items()}


def reserved_options() -> list[str]:
    """The names that a motion kind may not use for options of its own. Kinds were once free to use three."""
    return [*options_of(StepFlags, JobFlags).keys() - {"role", "hold", "also"}, "json", "help", "paths"]


def take(flags: Callable[..., _T], given: Mapping[str, Any]) -> _T:
    """Build a set of flags from those of the given values that belong to it."""
    options = declared_options(flags)
    return flags(**validate_options(options, {name: value for name, value in given.items() if name in options}))
