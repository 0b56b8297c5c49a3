"""The one rule for every write: replace only what the same writer left there, and never an input.

A writer is a learner or an experiment. It knows its files by the digests of what it wrote, so a
file that anyone has changed since is no longer its own.
"""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO


def check_replaceable(
    path: Path,
    own_digest: str | None,
    *,
    writer: str,
    overwrite: bool,
    inputs: Iterable[str | os.PathLike[str]] = (),
) -> None:
    """Refuses to write `path` if that would lose anything.

    Args:
        path: The file to write.
        own_digest: The digest of what this writer last wrote there, if it has.
        writer: Who is writing, such as "this Learner".
        overwrite: Whether the user allows replacing other files. Inputs are refused even so.
        inputs: The files that the writer has read.
    """
    if not path.exists():
        return
    if not path.is_file():
        raise ValueError(f"{path} is not a file; choose another path")
    if any(os.path.exists(source) and path.samefile(source) for source in inputs):
        raise ValueError(f"{path} is an input of {writer}, and is untouched; choose another path")
    if overwrite:
        return
    if own_digest is not None:
        with path.open("rb") as file:
            if digest_of(file) == own_digest:
                return
    cause = f"has changed since {writer} last used it" if own_digest else f"is not {writer}'s"
    raise ValueError(
        f"{path} {cause}, and is untouched; choose another path, or replace it with overwrite=True"
    )


def digest_of(file: BinaryIO) -> str:
    file.seek(0)
    return hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]
