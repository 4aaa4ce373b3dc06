"""For tests of what surrounds the fit. Most of a fit's time goes to the terms that a plain motor lacks."""

from unittest import mock

_PLAIN = frozenset({"inertia", "gravity", "spring", "coulomb", "viscous", "ripple"})


def fitting_few_terms():
    return mock.patch("acquire.identify.setting.general_terms", lambda: _PLAIN)
