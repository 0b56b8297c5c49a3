"""Opens a file, unpacks it within the limit, and decodes it if it is text."""

import contextlib
import gzip
import io
import os
import re
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO

from jaxduel.core.messages import Option, OptionError, listed
from jaxduel.data.readers.cells import place

MAX_BYTES = 512 * 2**20
_BLOCK = 2**23  # characters; a line of twice as many is always refused

# Files that users may well have, by their first bytes, and what to do with each.
_UNREAD = {
    rb"PK\x03\x04|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|\x1f\x8b|.{257}ustar[ \0]": (
        "a binary archive; unpack it, since only gzip is read packed"
    ),
    rb"\x80[\x02-\x05]": "a pickle, which could run code; save it as CSV, Parquet or .npz",
    rb"\x89HDF|MATLAB 7\.3": "an HDF5 file; in MATLAB, save it with -v7",
    rb"\xd0\xcf\x11\xe0": "an old Excel workbook; save it as .xlsx",
}


@contextlib.contextmanager
def opened(source: str) -> Iterator[BinaryIO]:
    """The file's bytes, unpacked if it is gzipped. A failure to read becomes a `ValueError`."""
    path = Path(os.path.expanduser(source))
    try:
        if path.exists() and not path.is_file():
            kind = "a folder" if path.is_dir() else "a device or a pipe"
            raise ValueError(f"{source} is {kind}, not a file")
        if (size := path.stat().st_size) > MAX_BYTES:
            raise ValueError(f"{source} has {size:,} bytes, past the limit of {MAX_BYTES:,}")
        with path.open("rb") as raw:
            file: Any = gzip.open(raw) if raw.peek(2)[:2] == b"\x1f\x8b" else raw  # noqa: SIM115
            if file is not raw:
                check_unpacked(source, file.seek(MAX_BYTES + 1))  # which keeps nothing in memory
                file.seek(0)
            yield file
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise ValueError(f"{source} is a gzip file that is damaged or cut short") from None
    except OSError as error:
        raise ValueError(f"cannot read {source}: {error.strerror}") from error


def check_unpacked(source: str, n_bytes: int) -> None:
    if n_bytes > MAX_BYTES:
        raise OptionError(f"{source} unpacks to more than the limit of {MAX_BYTES:,} bytes")


def chosen_part(source: str, what: str, names: Sequence[str], key: str | None) -> str:
    """The only sheet or array of a file, or the one named `key`."""
    if key in names or (key is None and len(names) == 1):
        return key or names[0]
    if not names:
        raise OptionError(f"{source} holds no {what}")
    cause = f"has no {what} named {key!r}" if key else f"holds more than one {what}"
    advice = f"; choose from {listed(names)}, as in ", Option("key", names[0])
    raise OptionError(f"{source} {cause}", *advice)


def starts_with(file: BinaryIO, signature: bytes) -> bool:
    start = file.read(512)
    file.seek(0)
    return bool(re.match(signature, start, re.DOTALL))


def suffix(source: str) -> str:
    return os.path.splitext(source.lower().removesuffix(".gz"))[1]


def decoded(source: str, file: BinaryIO, encoding: str) -> str:
    """Reads in blocks, so that an endless line is refused before the rest."""
    for signature, kind in _UNREAD.items():
        if starts_with(file, signature):
            raise ValueError(f"{source} is {kind}")
    is_wide, is_binary = (
        starts_with(file, rb"\xff\xfe|\xfe\xff"),
        starts_with(file, rb".*[\0-\x08]"),
    )
    blocks: list[str] = []
    try:
        with io.TextIOWrapper(file, encoding) as text:
            while block := text.read(_BLOCK):
                blocks.append(block)
                is_json = "," in block and re.match(r"\s*[\[{]", blocks[0])  # often on one line
                if len(block) == _BLOCK and "\n" not in block and not is_json:
                    where = place(source, 1 + sum(block.count("\n") for block in blocks))
                    raise ValueError(f"{where} is too long: it passes {_BLOCK:,} characters")
    except LookupError:
        raise ValueError(f"encoding {encoding!r} is unknown") from None
    except UnicodeError as error:
        if is_binary and not is_wide:
            raise ValueError(f"{source} is a binary file, in no format that is read") from None
        at = getattr(error, "start", 0)
        near = getattr(error, "object", b"")[max(0, at - 20) : at + 10]
        cause = f"{source} cannot be decoded as {encoding} at {near!r}; give its encoding, as in "
        raise OptionError(cause, Option("encoding", "utf-16" if is_wide else "cp1252")) from None
    return "".join(blocks)
