"""Each physical effect, one to a file. A file that is put here is found, fitted, scored and reported."""

import functools
import importlib
import pkgutil

from acquire.model.term import Term


@functools.cache
def known_terms() -> dict[str, type[Term]]:
    """By name, in the order in which they act within a step."""
    modules = [importlib.import_module(f"{__name__}.{each.name}").__name__ for each in pkgutil.iter_modules(__path__)]
    found = [term for term in Term.__subclasses__() if term.__module__ in modules]
    return {term.name: term for term in sorted(found, key=lambda term: (term.stage, term.name))}
