"""How the twins, put into the limb's model, predict the runs in which its joints moved together."""

from collections.abc import Iterator, Mapping, Sequence

from acquire.backends.limb import Limb
from acquire.backends.mounting import set_stepping
from acquire.backends.plain_mujoco import Hinge, replay_hinges
from acquire.data.dataset import Dataset, Take
from acquire.data.repeats import repeats
from acquire.data.run_names import run_names
from acquire.data.runs import log_of
from acquire.data.sittings import sittings
from acquire.data.split import in_role
from acquire.errors import BadInput
from acquire.evidence.record import HOLDING
from acquire.judge.floor import NO_FLOOR, Floor
from acquire.judge.gate import judged, tests_among
from acquire.twin.reduced import Reduced, Stepping
from acquire.twin.schema import Gate, MotorKey, SavedTwin, Schema, SizeOrInfinity


class JointResult(Schema):
    can_id: int
    joint: str
    held: bool
    has_twin: bool
    twin_error_mrad: SizeOrInfinity
    drawn_error_mrad: SizeOrInfinity
    floor_mrad: float | None
    floor_stand_in: bool
    floor_multiple: float | None
    gate: Gate = None


class LimbTest(Schema):
    test: str
    simulated: bool
    can_ids: list[int]
    runs: list[str]
    reason: str | None = None  # Why it was not scored.
    model: str | None = None
    joints: Sequence[JointResult] = ()


def limb_tests(
    datasets: Sequence[Dataset], twins: Mapping[MotorKey, SavedTwin], floors: Mapping[MotorKey, Floor]
) -> Iterator[LimbTest]:
    """One for each motion, with its repeats within a sitting."""
    for dataset in datasets:
        own = [
            entry for entry in in_role(dataset.entries, "limb") if entry.record["group"][0]["can_id"] == dataset.key[0]
        ]
        for alike in (alike for sitting in sittings(own) for alike in repeats(sitting)):
            takes = {entry.label: take for entry in alike if (take := dataset.take_of(entry))}
            test = LimbTest(
                test=run_names(own)[alike[0].label],
                simulated=dataset.key[1],
                can_ids=[member["can_id"] for member in alike[0].record["group"]],
                runs=list(takes or (entry.label for entry in alike)),
            )
            try:
                if not takes:
                    raise BadInput("The run of one of its other axes is missing, or cannot be used. See: acquire runs")
                limb = Limb.of(next(iter(takes.values())))
                joints = list(_joints(limb, list(takes.values()), twins, floors))
                yield test.model_copy(update={"model": limb.path.name, "joints": joints})
            except BadInput as error:
                yield test.model_copy(update={"reason": str(error)})


def _joints(
    limb: Limb, takes: Sequence[Take], twins: Mapping[MotorKey, SavedTwin], floors: Mapping[MotorKey, Floor]
) -> Iterator[JointResult]:
    keys = [dataset.key for dataset in takes[0].datasets]
    ours, drawn = (_errors_mrad(limb, given, takes) for given in ([twins.get(key) for key in keys], [None] * len(keys)))
    for at, key in enumerate(keys):
        entries = [take.entries[at] for take in takes]
        tests = tests_among(entries, lambda _: "limb", floors.get(key, NO_FLOOR))
        found = judged(tests, ours)
        yield JointResult(
            can_id=int(key[0]),
            joint=limb.cads[at].joint,
            held=entries[0].record["purpose"] == HOLDING,
            has_twin=key in twins,
            drawn_error_mrad=judged(tests, drawn).twin_error_mrad,
            **{name: value for name, value in vars(found).items() if name != "runs"},
        )


def _errors_mrad(limb: Limb, twins: Sequence[SavedTwin | None], takes: Sequence[Take]) -> dict[str, float]:
    """By the label of each axis's run. A joint with no twin is as it was drawn."""
    errors_mrad = {}
    for take in takes:
        spec, hinges = limb.spec(), []
        set_stepping(spec, Stepping())
        for cad, twin in zip(limb.cads, twins, strict=True):
            joint = spec.joint(cad.joint)
            reduced, scale = Reduced(joint.armature, joint.damping[0], joint.frictionloss, 0), 1.0
            if twin and twin.twin and twin.export:
                reduced, scale = twin.export.mujoco, twin.twin.actuator.torque_scale
            hinges.append(Hinge(cad.joint, reduced, scale, cad.sign, cad.offset_rad))
        logs = [log_of(entry.load(), entry.label, "held_out") for entry in take.entries]
        for log, replayed in zip(logs, replay_hinges(spec, hinges, logs), strict=True):
            errors_mrad[log.name] = log.rms_miss_mrad(replayed.position_rad)
    return errors_mrad
