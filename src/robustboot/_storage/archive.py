"""The container: a zip of one JSON document, and of the bytes of the arrays that it refers to."""

import io
import json
import math
import os
import secrets
import shutil
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .record import ARRAY_TYPES, Arrays, DamagedError, Document, Record

FORMAT_NAME, FORMAT = "robustboot fit", 1
DOCUMENT, ARRAYS = "fit.json", "arrays.bin"
JSON_COST = 16  # bytes of memory for each byte of text, once it is parsed
ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, struct.error, EOFError, RuntimeError, OverflowError, ValueError)


class Members(NamedTuple):
    document: bytes
    arrays: bytes


def _plain(value: Any, offsets: dict[bytes, int], arrays: bytearray) -> Any:
    """As JSON can hold it. The arrays' bytes are appended to `arrays`, equal ones once."""
    if isinstance(value, dict):
        return {key: _plain(part, offsets, arrays) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(part, offsets, arrays) for part in value]
    if isinstance(value, np.ndarray):
        kind = {"f": "float64", "i": "int64", "b": "bool"}[value.dtype.kind]
        data = value.astype(ARRAY_TYPES[kind], copy=False).tobytes()
        if data not in offsets:
            offsets[data] = len(arrays)
            arrays += data + bytes(-len(data) % 8)
        return {"type": kind, "shape": value.shape, "offset": offsets[data]}
    value = value.item() if isinstance(value, np.generic) else value
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def pack(document: Document) -> Members:
    arrays = bytearray()
    text = json.dumps(_plain({"name": FORMAT_NAME, "format": FORMAT, **document}, {}, arrays), allow_nan=False)
    return Members(text.encode(), bytes(arrays))


def unpack(members: Members, max_bytes: int) -> Record:
    try:
        record = Record(json.loads(members.document), Arrays(members.arrays, max_bytes))
    except (ValueError, RecursionError) as error:
        raise DamagedError(f"{DOCUMENT} cannot be read ({error})") from error
    record["name"].choice([FORMAT_NAME])
    if (version := record["format"].whole(1)) > FORMAT:
        raise ValueError(f"it has format {version}, and this release reads formats up to {FORMAT}; upgrade robustboot")
    return record


def write_archive(path: str | os.PathLike[str], members: Members) -> None:
    """The file appears whole, or any old one stays as it was."""
    target = Path(os.path.realpath(path))
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot save to {os.fspath(path)!r}: there is no such folder")
    if target.exists() and not target.is_file():
        raise OSError(f"cannot save to {os.fspath(path)!r}: it is a folder or a device, and not a file")
    draft = target.with_name(f".robustboot-{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            with zipfile.ZipFile(file, "w") as archive:
                # A ZipInfo has no date, so that the same fit gives the same bytes.
                archive.writestr(zipfile.ZipInfo(DOCUMENT), members.document, zipfile.ZIP_DEFLATED)
                archive.writestr(zipfile.ZipInfo(ARRAYS), members.arrays, zipfile.ZIP_DEFLATED, 1)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _check_size(size: int, max_bytes: int) -> None:
    if size > max_bytes:
        raise ValueError(
            f"it would take {size:,} bytes, over the limit of {max_bytes:,}; if that is right, raise max_bytes"
        )


@contextmanager
def _reading_zip() -> Iterator[None]:
    try:
        yield
    except KeyError:
        raise ValueError(f"it lacks {DOCUMENT} or {ARRAYS}, so it is damaged or fit.save did not write it") from None
    except ZIP_ERRORS as error:
        raise DamagedError(f"its zip archive is cut short or changed ({error})") from error


def read_archive(path: str | os.PathLike[str], max_bytes: int) -> Members:
    """Each member is checked against its CRC-32, and no more is unpacked than it declares."""
    with Path(path).open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        _check_size(size, max_bytes)
        packed = file.read(size)
    if not packed.startswith(b"PK"):
        found = "empty" if not packed else "a pickle" if packed.startswith(b"\x80") else "not a zip archive"
        raise ValueError(f"it is {found}, so fit.save did not write it")
    with _reading_zip():
        archive = zipfile.ZipFile(io.BytesIO(packed))
        entries = [archive.getinfo(name) for name in (DOCUMENT, ARRAYS)]
    _check_size(JSON_COST * entries[0].file_size + entries[1].file_size, max_bytes)
    # Python unpacks the other methods without a limit.
    if any(entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for entry in entries):
        raise DamagedError("its zip archive is compressed by another method than deflate")
    with _reading_zip():
        return Members(*(archive.open(entry).read(entry.file_size + 1) for entry in entries))
