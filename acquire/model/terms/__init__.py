"""Each physical effect, one to a file. A file that is put here is found, fitted, scored and reported."""

import functools

from acquire.discovery import modules_in
from acquire.model.term import Term


@functools.cache
def known_terms() -> dict[str, type[Term]]:
    """By name, in the order in which they act within a step."""
    modules = [module.__name__ for module in modules_in(__name__)]
    found = [term for term in Term.__subclasses__() if term.__module__ in modules]
    return {term.name: term for term in sorted(found, key=lambda term: (term.stage, term.name))}
