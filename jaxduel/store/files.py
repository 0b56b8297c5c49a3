"""Writing that a kill, a full disk or a second writer cannot leave half done."""

import contextlib
import os
import stat
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import filelock


def check_writable(path: Path) -> None:
    """Refuses, before a long run, a file that could not be written after it. It makes nothing."""
    target = Path(os.path.realpath(path))
    folder = next(parent for parent in (*target.parents, target) if os.path.lexists(parent))
    if not folder.is_dir():
        raise ValueError(f"cannot write {path}: {folder} is not a folder; choose another path")
    if not all(os.access(each, os.W_OK) for each in (folder, target) if each.exists()):
        raise ValueError(f"cannot write {path}: permission is denied; choose another path")


@contextlib.contextmanager
def replacing(path: Path, *, durable: bool = False) -> Iterator[BinaryIO]:
    """A new file, which takes the name `path` only once it is whole.

    A symbolic link stays, and its target is replaced. A file that is replaced keeps its mode.
    `durable` waits until the disk has it, for what cannot be computed again after a power cut.
    """
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f"{uuid.uuid4().hex}.tmp")
    try:
        with partial.open("x+b") as file:
            with contextlib.suppress(FileNotFoundError):
                _copy_access(target.stat(), partial)
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        os.replace(partial, target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        partial.unlink(missing_ok=True)
    if durable:
        _sync_folder(target.parent)


def _copy_access(old: os.stat_result, new: Path) -> None:
    """Before anything is written, so that private content is never readable by others."""
    # Only root may give a file away, and some file systems have neither owners nor modes.
    for owner in ((-1, old.st_gid), (old.st_uid, -1)) if hasattr(os, "chown") else ():
        with contextlib.suppress(OSError):
            os.chown(new, *owner)
    if stat.S_IMODE(new.stat().st_mode) != stat.S_IMODE(old.st_mode):
        new.chmod(stat.S_IMODE(old.st_mode))


def _sync_folder(folder: Path) -> None:
    """Makes a rename last. Windows and some file systems cannot, and the file is saved anyway."""
    with contextlib.suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keeps other holders of the lock file `path` waiting. The lock dies with its process."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # Without `preserve_lock_file`, a file system that has no locks would get a marker file
    # instead. A killed job would leave that behind, and block the shards on other machines.
    lock = filelock.FileLock(path, preserve_lock_file=True)
    with contextlib.ExitStack() as held:
        # Some cluster file systems have no locks. Shards write the same manifest, and need none.
        with contextlib.suppress(OSError):
            held.enter_context(lock)
        yield
