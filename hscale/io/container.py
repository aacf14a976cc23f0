"""Files that hold a tree of labels and arrays. The layout is described in docs/scaling.md."""

import hashlib
import json
import math
import os
import stat
import struct
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias

import numpy as np

from hscale import checks
from hscale.checks import Array

PathLike: TypeAlias = str | os.PathLike[str]

_MAGIC = b"\x89hscale\n"
_PREFIX = struct.Struct("<8sIQ")  # the magic, the version, and the bytes of JSON
_DIGEST = hashlib.sha256().digest_size
_DTYPES = ("<f8", "<f4", "<i8", "<i4", "|b1")


class FormatError(ValueError):
    """A file that is damaged, foreign, or from a newer release."""


def write(path: PathLike, version: int, tree: Any) -> None:
    """Replace the file in one step. The tree has what JSON has, and arrays."""
    checks.instance("path", path, str, os.PathLike)
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"path {os.fspath(path)!r} is in a folder that does not exist")
    if target.exists() and not target.is_file():
        raise FileExistsError(f"path {os.fspath(path)!r} exists and is not a regular file")
    if os.path.basename(path) in ("", ".", ".."):
        raise IsADirectoryError(f"path {os.fspath(path)!r} names a folder; add the name of a file")
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(f"path {os.fspath(path)!r} exists and may not be written")
    arrays: list[Array] = []

    def label(array: Array) -> dict[str, Any]:
        arrays.append(np.ascontiguousarray(array, array.dtype.newbyteorder("<")))
        if arrays[-1].dtype.str not in _DTYPES:
            raise TypeError(f"an array of {array.dtype} cannot be stored")
        return {"@array": arrays[-1].dtype.str, "shape": array.shape}

    text = json.dumps(tree, default=label, separators=(",", ":")).encode()
    blocks: list[Any] = [_PREFIX.pack(_MAGIC, version, len(text)), text, *map(_bytes_of, arrays)]
    digest = hashlib.sha256()
    # A file in a temporary folder gets the usual permissions, which a temporary file does not.
    with tempfile.TemporaryDirectory(prefix=".hscale-", dir=target.parent) as folder:
        with open(draft := Path(folder, "draft"), "wb") as file:
            for block in blocks:
                file.write(block)
                digest.update(block)
            file.write(digest.digest())
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            _copy_access(target, draft)
        os.replace(draft, target)


def _copy_access(old: Path, new: Path) -> None:
    """Keep a file as private as it was."""
    status = old.stat()
    mode = stat.S_IMODE(status.st_mode)
    with suppress(OSError):  # only root may give a file away
        os.chown(new, status.st_uid, -1)
    with suppress(OSError):
        os.chown(new, -1, status.st_gid)
    if new.stat().st_gid != status.st_gid:  # another group must not gain the old one's rights
        mode &= ~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3
    new.chmod(mode)


def read(path: PathLike, newest: int) -> tuple[int, Any]:
    """The version and the tree. Its arrays together are never larger than the file."""
    checks.instance("path", path, str, os.PathLike)
    with open(path, "rb") as file:
        prefix = file.read(_PREFIX.size)
        if not prefix.startswith(_MAGIC):
            raise FormatError("it is not a file that hscale saved")
        body = os.fstat(file.fileno()).st_size - _PREFIX.size - _DIGEST
        if body < 0:
            raise FormatError("it is damaged: it ends within its header")
        _, version, length = _PREFIX.unpack(prefix)
        if not _is_intact(file, prefix, body):
            raise FormatError("it is damaged or truncated: its checksum does not match")
        if version > newest:
            raise FormatError(
                f"it has format version {version}, which is newer than this release's {newest}; "
                "upgrade hscale"
            )
        if version < 1 or length > body:
            raise FormatError("it is damaged: its header is impossible")
        file.seek(_PREFIX.size)
        try:
            return version, _read_tree(file, length, body - length)
        except (ValueError, RecursionError) as error:
            raise FormatError(f"it is damaged: {error}") from None


def _bytes_of(array: Array) -> memoryview:
    return array.reshape(-1).view(np.uint8).data


def _is_intact(file: BinaryIO, prefix: bytes, body: int) -> bool:
    digest = hashlib.sha256(prefix)
    for first in range(0, body, 2**20):
        digest.update(file.read(min(2**20, body - first)))
    return digest.digest() == file.read(_DIGEST)


def _read_tree(file: Any, length: int, remaining: int) -> Any:
    """Parse the labels, and fill each array as its label comes up."""

    def fill(label: dict[str, Any]) -> Any:
        nonlocal remaining
        if "@array" not in label:
            return label
        dtype, shape = label["@array"], label.get("shape")
        sizes = isinstance(shape, list) and all(type(n) is int and n >= 0 for n in shape)
        if dtype not in _DTYPES or not sizes or len(label["shape"]) > 8:
            raise ValueError("an array has an impossible type or shape")
        remaining -= math.prod(label["shape"]) * np.dtype(dtype).itemsize
        if remaining < 0:
            raise ValueError("its arrays are larger than the file")
        array = np.empty(label["shape"], dtype)
        file.readinto(_bytes_of(array))
        return array.view(np.uint8) != 0 if array.dtype == bool else array

    tree = json.loads(file.read(length), object_hook=fill)
    if remaining:
        raise ValueError("it has bytes that belong to no array")
    return tree
