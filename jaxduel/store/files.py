"""Writing that a kill, a full disk or a second writer cannot leave half done."""

import contextlib
import os
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import filelock


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A new file, which takes the name `path` only once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{uuid.uuid4().hex}.tmp")
    try:
        with partial.open("xb") as file:
            yield file
        os.replace(partial, path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        partial.unlink(missing_ok=True)


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keeps other writers of the manifest waiting. The lock dies with its process."""
    folder.mkdir(parents=True, exist_ok=True)
    # Without `preserve_lock_file`, a file system that has no locks would get a marker file
    # instead. A killed job would leave that behind, and block the shards on other machines.
    lock = filelock.FileLock(folder / "manifest.lock", preserve_lock_file=True)
    with contextlib.ExitStack() as held:
        # Some cluster file systems have no locks. Shards write the same manifest, and need none.
        with contextlib.suppress(OSError):
            held.enter_context(lock)
        yield
