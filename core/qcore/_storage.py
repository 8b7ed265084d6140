"""Files: read within limits, written whole or not at all, and never pickled."""

import dataclasses
import hashlib
import json
import math
import os
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from qcore._errors import InputError
from qcore._limits import check_limit

FORMAT = 1


@contextmanager
def reading(path: Path, limit: str = "bytes in a data file") -> Iterator[None]:
    """Check the size of a user's file, and report whatever goes wrong with it as an `InputError` that names it."""
    try:
        check_limit(limit, path.stat().st_size)
        yield
    except UnicodeDecodeError:
        raise InputError(f"{path}: This is not UTF-8 text. Save it again as UTF-8.") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}. Check the path.") from None
    except (ValueError, EOFError, RecursionError, zipfile.BadZipFile) as error:
        raise InputError(str(error) if str(error).startswith(str(path)) else f"{path}: {error}") from None


@contextmanager
def _damage_named() -> Iterator[None]:
    """NumPy and zipfile answer a damaged file with errors of many kinds."""
    try:
        yield
    except (ArithmeticError, KeyError, RuntimeError, SyntaxError, TokenError, TypeError, zlib.error):
        raise InputError("This file is damaged. Save it again.") from None


def read_array(path: Path) -> NDArray[Any]:
    """Read a .npy file."""
    with reading(path), _damage_named():
        return np.array(np.lib.format.open_memmap(path, mode="r"))  # a header cannot claim more than the file holds


@contextmanager
def writing(path: Path, *, sync: bool = False) -> Iterator[IO[bytes]]:
    """Open a file that takes the place of `path` once it is whole. With `sync`, it also survives a power cut."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with draft.open("wb") as file:
            yield file
            if sync:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_json(path: Path, data: Any, *, sync: bool = False) -> None:
    with writing(path, sync=sync) as file:
        file.write(json.dumps(plain(data), indent=1).encode())


def write_archive(path: Path, header: Mapping[str, Any], arrays: Mapping[str, Any], *, sync: bool = False) -> None:
    """Write a .npz file whose entry `header` holds JSON."""
    text = json.dumps(plain({"format": FORMAT, **header}))
    with writing(path, sync=sync) as file:
        np.savez(file, header=np.array(text.encode()), **arrays)


class Archive(Mapping[str, NDArray[Any]]):
    """A file from `write_archive`. Arrays stay on disk until they are asked for."""

    def __init__(self, path: Path) -> None:
        self._path = path.absolute()
        with reading(path), _damage_named(), zipfile.ZipFile(path) as file:
            check_limit("bytes in a data file", sum(entry.file_size for entry in file.infolist()))
            self._names = [name.removesuffix(".npy") for name in file.namelist()]
            if "header" not in self._names:
                raise InputError("qcore did not write this file.")
            self.header: dict[str, Any] = checked_format(json.loads(self["header"].item()))
        self._names.remove("header")

    def __getitem__(self, name: str) -> NDArray[Any]:
        with reading(self._path), _damage_named(), np.load(self._path) as file:
            return np.asarray(file[name])

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


def checked_format(header: dict[str, Any]) -> dict[str, Any]:
    if header.get("format") != FORMAT:
        raise InputError(f"It has format {header.get('format')}, and this qcore reads format {FORMAT}. Upgrade qcore.")
    return header


def plain(value: Any) -> Any:
    """Return `value` as JSON data. Complex arrays become {"real": ..., "imag": ...}; NaN becomes null."""
    if isinstance(value, np.ndarray | np.generic | complex):
        array = np.asarray(value)
        if array.dtype.kind == "c":
            return {"real": plain(array.real), "imag": plain(array.imag)}
        return plain(array.tolist()) if array.dtype.kind == "f" and not np.isfinite(array).all() else array.tolist()
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, str | int) else plain(_unpacked(value))


def _unpacked(value: Any) -> Any:
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, BaseModel):
        return {name: getattr(value, name) for name in type(value).model_fields}
    return str(value) if isinstance(value, Path) else getattr(value, "__qualname__", type(value).__qualname__)


def digest(*parts: Any) -> str:
    """Return a hash of the contents of `parts`, the same in every process. A path stands for its file."""

    def contents(value: Any) -> Any:
        if isinstance(value, np.ndarray | np.generic):
            return [value.shape, hashlib.sha256(value.tobytes()).hexdigest()] if value.ndim else value.item()
        if isinstance(value, Path) and value.is_file():
            with value.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
        return str(value) if isinstance(value, complex) else _unpacked(value)

    return hashlib.sha256(json.dumps(parts, default=contents, sort_keys=True).encode()).hexdigest()[:32]


def derive_seed(*parts: Any) -> int:
    """Return a 31-bit seed hashed from `parts`. Adding to a seed would make some simulators' streams overlap."""
    return int(digest(*parts), 16) % 2**31


def spreadsheet_text(text: str) -> str:
    """Return `text` so that a spreadsheet shows it and does not run it as a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
