"""From a kind and its options to checked tapes. No bus is opened here."""

import dataclasses
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeGuard

import numpy as np

from acquire.bench.flags import StepFlags, options_of, reserved_options, take
from acquire.errors import AcquireError, BadInput
from acquire.evidence.naming import check_name
from acquire.evidence.record import HOLDING, PARKING, TUNING, default_role
from acquire.kinds.registry import Kind, load_kind
from acquire.plan.advice import nearest_passing
from acquire.plan.options import Common, flag, validate_options
from acquire.plan.station import Station
from acquire.plan.tape import Plan, Segment, Tape, build_tape
from acquire.safety.tape_checks import broken_limit, broken_option

MOST_RUNS = 400
_ADVISE_WITHIN_S = 2.0
_SEARCHED_FLAGS = ("amplitude_rad", "cap_nm", "kp_scale", "kd_scale")


@dataclasses.dataclass(frozen=True)
class Step:
    """The runs of one kind on one station, played one after another."""

    kind: str
    station: Station
    options: dict[str, Any]
    runs: dict[str, Tape]  # By suffix.
    stem: str
    name_was_given: bool
    campaign: dict[str, Any] | None = None
    cool_to_c: float | None = None
    purpose: str | None = None  # Of a run that sets a station up, and is no measurement.
    role: str | None = None
    partners: "tuple[Step, ...]" = ()  # The other axes. Each has a tape for each of the suffixes.

    @property
    def axes(self) -> "tuple[Step, ...]":
        return self, *self.partners

    @property
    def is_held(self) -> bool:
        return self.purpose == HOLDING

    @property
    def is_escorted(self) -> bool:
        """Whether it moves a load that nobody has measured yet."""
        return self.purpose in (TUNING, PARKING)

    def on_every_axis(self, change: "Callable[[Step], Step]") -> "Step":
        return dataclasses.replace(change(self), partners=tuple(map(change, self.partners)))

    @property
    def distinct_tapes(self) -> list[Tape]:
        return list({id(tape): tape for tape in self.runs.values()}.values())


def check_count(runs: int) -> None:
    if runs > MOST_RUNS:
        raise BadInput(
            f"That makes {runs} runs or more, and one command may have {MOST_RUNS}. Repeat less, or split it."
        )


def find_kind(name: str) -> Kind:
    return load_kind(name, reserved_options())


def build_step(kind: Kind, station: Station, given: Mapping[str, Any]) -> Step:
    values = validate_options(options_of(StepFlags) | kind.options, given)
    flags = take(StepFlags, {name: value for name, value in values.items() if name not in kind.options})
    if flags.name is not None:
        check_name(flags.name)
    try:
        tapes = _checked_tapes(kind, station, values)
    except BadInput as refusal:
        raise BadInput(f"{refusal} {_advice(kind, station, values)}".strip()) from refusal
    if flags.role and any(tape.seeks_contact for tape in tapes.values()):
        raise BadInput("A twin has no stop, so a run that touches one can neither train nor test it. Leave out --role.")
    runs = {
        "_".join(filter(None, (suffix * (len(tapes) > 1), (f"r{number}" if flags.repeat > 1 else "")))): tape
        for number in range(1, flags.repeat + 1)
        for suffix, tape in tapes.items()
    }
    defaults = {name: option.default for name, option in kind.options.items()}
    options = dataclasses.asdict(flags) | defaults | values
    stem = flags.name or f"can{station.can_id}_{kind.name}"
    return Step(kind.name, station, options, runs, stem, bool(flags.name), role=flags.role or default_role(kind.name))


def own_step(name: str, purpose: str, station: Station, plan: Callable[[Common], Plan], cap_nm: float) -> Step:
    """One run that a command has planned by itself. It meets the same checks as any kind's."""
    common = Common(rate_hz=station.rate_hz, cap_nm=cap_nm)
    tape = build_tape(plan(common).runs[""], common)
    if problem := broken_option(station, common) or broken_limit(tape, station, common, parks=purpose == PARKING):
        raise BadInput(problem)
    options = dataclasses.asdict(StepFlags(can_id=station.can_id, cap_nm=cap_nm))
    return Step(name, station, options, {"": tape}, f"can{station.can_id}_{name}", False, purpose=purpose)


def _checked_tapes(kind: Kind, station: Station, values: Mapping[str, Any]) -> dict[str, Tape]:
    common = Common(
        rate_hz=values.get("rate_hz", station.rate_hz),
        **{"cap_nm": station.limits.cap_nm} | {name: values[name] for name in _SEARCHED_FLAGS if name in values},
    )
    if problem := broken_option(station, common):
        raise BadInput(problem)
    plan = call_kind(kind, station, common, **{name: values[name] for name in kind.options if name in values})
    if not _is_plan(plan):
        raise AcquireError(f"The kind {kind.name} must return a Plan of runs, each a list of Segments. Nothing moved.")
    if plan.rate_hz and plan.rate_hz != values.get("rate_hz", plan.rate_hz):
        raise BadInput(f"This tape was made for {plan.rate_hz} Hz. Leave out --rate-hz.")
    common = dataclasses.replace(
        common, rate_hz=options_of(StepFlags)["rate_hz"].validate(plan.rate_hz or common.rate_hz)
    )
    tapes = {suffix: build_tape(segments, common) for suffix, segments in plan.runs.items()}
    for suffix, tape in tapes.items():
        check_name(f"run_{suffix}", f"The kind {kind.name} names a run")
        if problem := broken_limit(tape, station, common):
            raise BadInput(problem)
    return tapes


def _is_plan(plan: object) -> TypeGuard[Plan]:
    runs = plan.runs.values() if isinstance(plan, Plan) and isinstance(plan.runs, Mapping) else ()
    return bool(runs) and all(isinstance(run, Sequence) and all(isinstance(s, Segment) for s in run) for run in runs)


def call_kind(kind: Kind, /, *arguments: Any, **options: Any) -> object:
    try:
        with np.errstate(all="ignore"):  # What overflows is refused by the checks, in words.
            return kind.function(*arguments, **options)
    except BadInput:
        raise
    except ArithmeticError as error:
        raise BadInput(f"The kind {kind.name} cannot make a plan from these numbers: {error}.") from error
    except (Exception, SystemExit) as error:
        raise AcquireError(
            f"The kind {kind.name} failed, and nothing moved: {type(error).__name__}: {error}"
        ) from error


def _advice(kind: Kind, station: Station, values: Mapping[str, Any]) -> str:
    """Ask the kind itself which value of each option would pass, so that every kind gets advice for free."""
    deadline_s = time.monotonic() + _ADVISE_WITHIN_S
    numeric = [name for name, option in kind.options.items() if option.type in (float, int)]
    searched = {name: values[name] for name in (*numeric, *_SEARCHED_FLAGS) if name in values}
    options = options_of(StepFlags) | kind.options
    offers: list[str] = []
    for name, refused in (searched or {"amplitude_rad": station.limits.amplitude_rad}).items():

        def passes(candidate: float, name: str = name, refused: Any = refused) -> bool:
            value = tuple(min(each, candidate) for each in refused) if options[name].many else candidate
            value = int(candidate) if options[name].type is int and not options[name].many else value
            if time.monotonic() > deadline_s and offers:
                raise TimeoutError
            try:
                _checked_tapes(kind, station, {**values, name: options[name].validate(value)})
            except AcquireError:
                return False
            return True

        for direction, word in ((-1, "largest"), (1, "smallest")):
            try:
                found = nearest_passing(max(refused) if options[name].many else refused, passes, direction)
            except TimeoutError:
                break
            if found:
                offers.append(f"the {word} {flag(name)} that passes is {options[name].type(found):g}")
                break
    return f"{'; or '.join(offers).capitalize()}." if offers else ""


def smaller_plan(steps: Sequence[Step], fits: Callable[[Sequence[Tape]], bool]) -> str | None:
    """The largest amplitude at which these steps of one station fit, as it would be typed."""
    deadline_s, station = time.monotonic() + _ADVISE_WITHIN_S * len(steps), steps[0].station
    if not (steps := [step for step in steps if not step.purpose]):  # Those have no --amplitude-rad.
        return None

    def passes(amplitude_rad: float) -> bool:
        tapes: list[Tape] = []
        try:
            options_of(StepFlags)["amplitude_rad"].validate(amplitude_rad)
            for step in steps:
                if time.monotonic() > deadline_s:
                    return False
                values = {name: value for name, value in step.options.items() if value is not None}
                tapes += _checked_tapes(
                    find_kind(step.kind), station, values | {"amplitude_rad": amplitude_rad}
                ).values()
        except AcquireError:
            return False
        return fits(tapes)

    reach_rad = max(float(np.abs(tape.path_rad()).max()) for step in steps for tape in step.distinct_tapes)
    if not (found := nearest_passing(min(reach_rad, station.limits.amplitude_rad), passes, -1)):
        return None
    return f"amplitude_rad = {found:g} in this station's steps" if steps[0].campaign else f"--amplitude-rad {found:g}"
