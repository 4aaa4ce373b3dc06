"""A stage's result is kept under the hash of its inputs and of the code, and is not worked out twice."""

import contextlib
import dataclasses
import functools
import gzip
import hashlib
import json
import os
import pickle
import typing
import zlib
from collections.abc import Callable
from importlib import metadata
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

import platformdirs
from pydantic import TypeAdapter

_Inputs = ParamSpec("_Inputs")
_Result = TypeVar("_Result")

MOST_BYTES = 500_000_000
_LIBRARIES = ("mujoco", "numba", "numpy", "opencv-python", "scipy", "vl-convert-python")


def stage(work: Callable[_Inputs, _Result]) -> Callable[_Inputs, _Result]:
    """Its positional arguments must decide its result, which is kept as JSON by the type that it returns."""
    schema = functools.cache(lambda: TypeAdapter[_Result](typing.get_type_hints(work, include_extras=True)["return"]))

    @functools.wraps(work)
    def cached(*inputs: _Inputs.args, **others: _Inputs.kwargs) -> _Result:
        key = hashlib.sha256(json.dumps([_CODE_VERSION, inputs], default=_described).encode()).hexdigest()
        path = platformdirs.user_cache_path("acquire") / f"{work.__name__.strip('_')}_{key}.json.gz"
        with contextlib.suppress(OSError, EOFError, zlib.error, ValueError, LookupError, TypeError):
            found = schema().validate_python(json.loads(gzip.decompress(path.read_bytes()))[key])
            with contextlib.suppress(OSError):
                os.utime(path)
            return found
        text = json.dumps(
            {key: schema().dump_python(work(*inputs, **others))}, default=lambda numbers: numbers.tolist()
        )
        with contextlib.suppress(OSError):  # With no room for it, the work is only done again.
            _keep(path, gzip.compress(text.encode(), 1))
        return schema().validate_python(json.loads(text)[key])

    return cached


def _described(thing: Any) -> object:
    if dataclasses.is_dataclass(thing):
        return [type(thing).__name__, *(getattr(thing, field.name) for field in dataclasses.fields(thing))]
    # A pickle is only hashed here, and never loaded.
    return sorted(thing) if isinstance(thing, set | frozenset) else hashlib.sha256(pickle.dumps(thing)).hexdigest()


def _keep(path: Path, content: bytes) -> None:
    """A file that is cut short fails its checksum, so it need not be written atomically. The longest unused go."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    path.write_bytes(content)
    total_bytes, files = 0, {file: file.stat() for file in path.parent.glob("*.json.gz")}
    for file in sorted(files, key=lambda file: -files[file].st_mtime):
        if (total_bytes := total_bytes + files[file].st_size) > MOST_BYTES:
            file.unlink()


def _code_version() -> list[str]:
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    versions = (found.version for name in _LIBRARIES for found in metadata.distributions(name=name))
    return [hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest(), *versions]


_CODE_VERSION = _code_version()  # Now, since the files may be upgraded while this code still runs.
