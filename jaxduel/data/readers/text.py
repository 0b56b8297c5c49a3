"""What every reader starts from: the options of `read`, and a file as text or numbered lines."""

import contextlib
import os
import re
import unicodedata
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from jaxduel.core.messages import Option, OptionError

MAX_BYTES = 512 * 2**20

# A row that starts with a spreadsheet's error, such as #DIV/0!, is not a comment.
_BLANK_OR_COMMENT = re.compile(r"\s*(?:$|#(?!N/A|[A-Z/0]+[!?]))")
_INVISIBLE = str.maketrans("", "", "\u200b\u2060\ufeff")


class ReadOptions(NamedTuple):
    """The options of `read` that a reader may need, already checked."""

    format: str | None
    encoding: str
    unranked: str
    columns: Mapping[str, Any]
    outcomes: dict[str, str]
    date_format: str | None
    match_case: bool


class Line(NamedTuple):
    number: int  # from 1, as an editor counts
    text: str


def read_text(source: str, encoding: str) -> str:
    with opened(source) as path:
        try:
            return path.read_text(encoding)
        except LookupError:
            raise ValueError(f"encoding {encoding!r} is unknown") from None
        except UnicodeError:
            cause = f"{source} cannot be decoded as {encoding}: it is a binary file, or text that "
            advice = Option("encoding", "cp1252"), " or ", Option("encoding", "utf-16")
            raise OptionError(cause, "needs another encoding, such as ", *advice) from None


@contextlib.contextmanager
def opened(source: str) -> Iterator[Path]:
    """The path of a file within the limit. A failure to read it becomes a `ValueError`."""
    path = Path(os.path.expanduser(source))
    try:
        if path.exists() and not path.is_file():
            kind = "a folder" if path.is_dir() else "a device or a pipe"
            raise ValueError(f"{source} is {kind}, not a file")
        if (size := path.stat().st_size) > MAX_BYTES:
            raise ValueError(f"{source} has {size:,} bytes, past the limit of {MAX_BYTES:,}")
        yield path
    except OSError as error:
        raise ValueError(f"cannot read {source}: {error.strerror}") from error


def lines_of(text: str) -> Iterator[Line]:
    """Yields the lines that are neither blank nor a `#` comment."""
    for number, match in enumerate(re.finditer(r"^.*", text, re.MULTILINE), 1):
        if not _BLANK_OR_COMMENT.match(line := match[0]):
            yield Line(number, line)


def place(source: str, line: int, column: int | None = None) -> str:
    return f"{source}, line {line}" + ("" if column is None else f", column {column}")


def shortened(cell: str) -> str:
    return cell if len(cell) <= 40 else cell[:40] + "…"


def quoted(cell: str) -> str:
    return repr(shortened(cell))


def spelling(name: str) -> str:
    """The same for names that differ only in letter case, spacing or how accents are encoded."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def tidy(name: str) -> str:
    """The name as it looks: single spaces, and accents joined to their letters."""
    return " ".join(unicodedata.normalize("NFC", name.translate(_INVISIBLE)).split())
