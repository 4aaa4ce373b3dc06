"""The tensors of PACE, as `torch.save` writes them: a zip of plain arrays, and a pickle that names them."""

import io
import math
import pickle
import pickletools
import zipfile
import zlib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from acquire.data.import_flags import ImportFlags
from acquire.data.reading import LARGEST_BYTES, MOST_MOTORS, Reading, check_rows, moves_too
from acquire.errors import BadInput
from acquire.plan.tape import Floats

FORMAT = "pace"
_KEYS = ("time", "dof_pos", "des_dof_pos")
_STORAGES = {"FloatStorage": "f4", "DoubleStorage": "f8"}
_PICKLE = b"\x80"
_LARGEST_INDEX_BYTES = 65_536


class _Tensor(NamedTuple):
    storage: tuple[Any, ...]  # Its second item is the type of its numbers, and its third the name of their file.
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


class _Foreign(pickle.UnpicklingError):
    """The pickle asks for something other than a tensor."""


class _Index(pickle.Unpickler):
    """Nothing that the pickle names is imported or called. It gets inert stand-ins, or is refused."""

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("torch._utils", "_rebuild_tensor_v2"):
            return lambda storage, offset, shape, strides, *_: _Tensor(storage, offset, shape, strides)
        if (module, name) == ("collections", "OrderedDict"):
            return dict
        if module == "torch" and name.endswith("Storage"):
            return name
        raise _Foreign(f"{module}.{name}")

    def persistent_load(self, pid: Any) -> Any:
        return pid


def recognises(start: bytes) -> bool:
    return start.startswith((b"PK\x03\x04", _PICKLE))


def read(path: Path, flags: ImportFlags) -> list[Reading]:
    with path.open("rb") as file:
        if file.read(1) == _PICKLE:
            raise BadInput(f"{path} is a bare pickle, which cannot be read safely. Save it with torch 1.6 or later.")
    try:
        with zipfile.ZipFile(path) as archive:
            t_s, measured_rad, wanted_rad = _arrays(archive, path)
    except _Foreign as error:
        raise BadInput(f"{path} holds {error}, which is code and no tensor. Save only a dict of tensors.") from error
    except (zipfile.BadZipFile, zlib.error, pickle.UnpicklingError, EOFError, LookupError, ValueError) as error:
        raise BadInput(f"{path} is not a whole file of torch.save: {error}. Restore it from a copy.") from error
    except (TypeError, AttributeError, OverflowError, RuntimeError) as error:
        raise BadInput(f"{path} is not a dict of tensors. Save {', '.join(_KEYS)} in one.") from error
    if measured_rad.shape != wanted_rad.shape or t_s.size != len(measured_rad):
        raise BadInput(f"{path}: time, dof_pos and des_dof_pos differ in size. Save a row of each for every step.")
    measured_rad, wanted_rad = (tensor.reshape(len(tensor), -1).T for tensor in (measured_rad, wanted_rad))
    if len(wanted_rad) > MOST_MOTORS:
        raise BadInput(f"{path} has {len(wanted_rad)} joints, and the most is {MOST_MOTORS}. Save fewer in a file.")
    return [
        Reading(
            FORMAT,
            {"t_s": t_s.ravel(), "position_rad": measured_rad[joint], "cmd_position_rad": wanted_rad[joint]},
            [f"This is column {joint} of the file, counted from 0. Positions are in rad."],
            joint=joint,
            moved_with=[
                other
                for other, own in enumerate(measured_rad)
                if other != joint and moves_too(own, measured_rad[joint])
            ],
        )
        for joint in range(len(wanted_rad))
    ]


def _arrays(archive: zipfile.ZipFile, path: Path) -> list[Floats]:
    if sum(member.file_size for member in archive.infolist()) > LARGEST_BYTES:
        raise BadInput(f"{path} unpacks to over {LARGEST_BYTES // 10**6} MB. Split it into shorter files.")
    if not (names := [name for name in archive.namelist() if name.endswith("/data.pkl")]):
        raise BadInput(f"{path} is a zip, and not a file of torch.save. Unpack it, or save a workbook as CSV.")
    folder, index = names[0].removesuffix("data.pkl"), archive.read(names[0])
    # The unpickler makes room for whatever place of its memo is named.
    places = (place for code, place, _ in pickletools.genops(index) if code.name.endswith("PUT"))
    if len(index) > _LARGEST_INDEX_BYTES or any(place is None or place > len(index) for place in places):
        raise TypeError
    tensors = _Index(io.BytesIO(index)).load()
    if missing := [key for key in _KEYS if key not in tensors]:
        raise BadInput(f"{path} has no {' or '.join(missing)}. A PACE file holds {', '.join(_KEYS)}.")
    is_big = f"{folder}byteorder" in archive.namelist() and archive.read(f"{folder}byteorder") == b"big"
    arrays = []
    for key in _KEYS:
        storage, offset, shape, strides = tensors[key]
        if storage[1] not in _STORAGES:
            raise BadInput(f"{path}: {key} is of {storage[1]}. Save it as float32 or float64.")
        check_rows(path, shape[0])
        kind = np.dtype((">" if is_big else "<") + _STORAGES[storage[1]])
        stored = archive.read(f"{folder}data/{storage[2]}")
        if math.prod(shape) * kind.itemsize > LARGEST_BYTES or not all(shape):
            raise ValueError(f"{key} has the shape {shape}")
        view: Floats = np.ndarray(
            shape, kind, stored, offset * kind.itemsize, [stride * kind.itemsize for stride in strides]
        )
        arrays.append(view.astype(np.float64))
    return arrays
