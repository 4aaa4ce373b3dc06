from dataclasses import dataclass

from acquire.model.joint import Joint
from acquire.model.term import Parameter, Quantity, Sizes, Term


@dataclass
class Modulation(Term):
    """The firmware's releases differ in how much of the supply they let a phase have."""

    name, shown_by, is_general = "modulation", "limits", False
    group = "driver"
    quantities = (Quantity("modulation", "1", "a phase's most voltage, over the supply's", lambda term: term.share),)

    share: float = 0.0
    across_share: float = 1.0  # Of the square of the d axis's voltage, as the board's inductance and poles give that.

    @staticmethod
    def parameters(sizes: Sizes) -> dict[str, Parameter]:
        return {
            "share": Parameter(0.5, 0.04, 0.3, 0.6, tries=(0.47, 0.52, 0.54), unseen_share=0.2),
            "across_share": Parameter(1.0, 0.7, 0.0, 3.0, tries=(0.3,)),
        }

    def start(self, joint: Joint) -> None:
        joint.modulation, joint.across_share = self.share, self.across_share
