"""Finding the files of a package, so that a term, a format, a check or a target is added by one file alone."""

import importlib
import pkgutil
from types import ModuleType


def modules_in(package: str) -> list[ModuleType]:
    """In the order of their names."""
    paths = importlib.import_module(package).__path__
    return [importlib.import_module(f"{package}.{module.name}") for module in pkgutil.iter_modules(paths)]
