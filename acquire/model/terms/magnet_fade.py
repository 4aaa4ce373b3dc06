from dataclasses import dataclass

from acquire.model.heat import MAGNET_PER_K
from acquire.model.joint import Joint
from acquire.model.term import Parameter, Quantity, Sizes, Stage, Term


@dataclass
class MagnetFade(Term):
    """Warm magnets give less torque and less back-EMF. They lie between the winding's temperature and the housing's."""

    name, shown_by, is_general = "magnet_fade", "limits", False
    group, stage = "driver", Stage.WINDING
    quantities = (Quantity("magnet_fade", "1/K", "the share of torque lost for each kelvin", lambda term: term.per_k),)

    per_k: float = 0.0
    winding_share: float = 0.5

    @staticmethod
    def parameters(sizes: Sizes) -> dict[str, Parameter]:
        return {
            "per_k": Parameter(MAGNET_PER_K, MAGNET_PER_K / 2, 0.0, 4 * MAGNET_PER_K),
            "winding_share": Parameter(0.5, 0.5, 0.0, 1.0),
        }

    def step(self, joint: Joint, step_s: float) -> None:
        magnets_k = joint.housing_k + self.winding_share * (joint.winding_k - joint.housing_k)
        joint.flux_share = max(0.1, 1.0 - self.per_k * magnets_k)
        joint.torque_nm *= joint.flux_share
