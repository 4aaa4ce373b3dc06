"""The tracking filter behind the encoder that gives the board its position."""

from acquire.model.compilable import anywhere, compilable


class TrackingFilter:
    """Position is tracked without lag; velocity comes out as if through a critically damped low-pass.

    Both are in turns of the rotor, wherever the encoder sits.
    """

    def __init__(self, rotor_rev: float) -> None:
        self.rotor_rev = rotor_rev
        self.rotor_rev_s = self.natural_rad_s = self.stepped_rad_s = 0.0


@compilable
def track(tracker: TrackingFilter, read_rev: float, step_s: float) -> None:
    natural_rad_s = tracker.stepped_rad_s
    if anywhere(natural_rad_s == 0.0):  # With the filter off, the firmware has no velocity.
        tracker.rotor_rev, tracker.rotor_rev_s = read_rev, 0.0
        return
    predicted_rev = tracker.rotor_rev + step_s * tracker.rotor_rev_s
    error_rev = read_rev - predicted_rev
    tracker.rotor_rev = predicted_rev + step_s * 2.0 * natural_rad_s * error_rev
    tracker.rotor_rev_s += step_s * natural_rad_s * natural_rad_s * error_rev
