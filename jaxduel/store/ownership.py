"""The one rule for every write: replace only what the same writer left there, and never an input.

A writer is a learner or an experiment. It knows its files by the digests of what it wrote, so a
file that anyone has changed since is no longer its own.
"""

import hashlib
import itertools
import json
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import BinaryIO, NamedTuple

from jaxduel.core.messages import Option, OptionError
from jaxduel.store import files, manifest

NOTES = ".jaxduel-outputs"  # the hidden folder beside an experiment's files, with a note on each

_MOST_PARTS_NOTED = 1000
_MOST_NOTE_BYTES = 2**16

Paths = Iterable[str | os.PathLike[str]]


class Outputs(NamedTuple):
    """Writes the tables and figures of one experiment, and notes which files are its own.

    Attributes:
        experiment: Digests of its parts, as `experiment_of` gives them. It may replace the files of
            an experiment whose parts it has too, since it carries that one on.
        overwrite: Whether the user allows replacing other files.
        inputs: The files that it has read, which are never replaced.
    """

    experiment: Sequence[str]
    overwrite: bool = False
    inputs: Paths = ()

    def check(self, path: Path, also_own: Iterable[str] = ()) -> None:
        """Refuses a file that `write` would refuse. It writes nothing."""
        digests = [*self._own_digests(path), *also_own]
        check_replaceable(
            path, *digests, writer="this experiment", overwrite=self.overwrite, inputs=self.inputs
        )

    def write(self, path: Path, content: bytes) -> None:
        """Replaces the file in one step, and makes any folders that it needs."""
        new = hashlib.sha256(content).hexdigest()
        # Replacing a file by the same bytes loses nothing, whoever wrote it.
        same = [new] if path.is_file() and _digest_at(path) == new else []
        self.check(path, same)  # Locking makes a file, and a refusal must leave none.
        note = _note_of(path)
        with files.locked(note.with_name("lock")):
            self.check(path, same)
            # The note comes first and covers both versions, so a kill leaves the file our own.
            old = {*self._own_digests(path)} & {_digest_at(path)} if path.exists() else ()
            noted = {"sha256": [*old, new], "experiment": self.experiment[:_MOST_PARTS_NOTED]}
            with files.replacing(note) as file:
                file.write(json.dumps(noted).encode())
            with files.replacing(path) as file:
                file.write(content)

    def _own_digests(self, path: Path) -> list[str]:
        """Empty if the note is another experiment's, or is absent or damaged."""
        try:
            noted = json.loads(files.read_at_most(_note_of(path), _MOST_NOTE_BYTES))
            return [*noted["sha256"]] if {*noted["experiment"]} <= {*self.experiment} else []
        except (OSError, ValueError, KeyError, TypeError, RecursionError):
            return []


def experiment_of(sweep: manifest.Manifest) -> list[str]:
    """Digests of the settings that all runs share, and of each environment and policy.

    The number of seeds is no part of it, as in a stored sweep.
    """
    shared = [sweep.get(name) for name in ("horizon", "seed", "checkpoints", "dtype")]
    kinds = (
        [manifest.digest(kind, entry["options"] or entry["label"]) for entry in sweep.get(kind, [])]
        for kind in manifest.LISTS.values()
    )
    # They take turns, so that both kinds are among the parts that a note has room for.
    in_turns = itertools.chain.from_iterable(itertools.zip_longest(*kinds))
    return [manifest.digest(shared), *filter(None, in_turns)]


def check_replaceable(
    path: Path, *own_digests: str | None, writer: str, overwrite: bool, inputs: Paths = ()
) -> None:
    """Refuses to write `path` if that would lose anything.

    Args:
        path: The file to write.
        *own_digests: The digests of what this writer last wrote there, if it has.
        writer: Who is writing, such as "this Learner".
        overwrite: Whether the user allows replacing other files. Inputs are refused even so.
        inputs: The files that the writer has read.
    """
    target = Path(os.path.realpath(path))  # `new/../a.csv` is a.csv, though `new` is yet to be made
    if not os.path.lexists(target):
        return
    if not target.is_file():
        raise ValueError(f"{path} is not a file; choose another path")
    if any(os.path.exists(source) and target.samefile(source) for source in inputs):
        raise ValueError(f"{path} is an input of {writer}, and is untouched; choose another path")
    if overwrite or (any(own_digests) and _digest_at(target) in own_digests):
        return
    cause = f"has changed since {writer} last used it" if any(own_digests) else f"is not {writer}'s"
    raise OptionError(
        f"{path} {cause}, and is untouched; choose another path, or replace it with ",
        Option("overwrite", True),
    )


def digest_of(file: BinaryIO) -> str:
    file.seek(0)
    return hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]


def _digest_at(path: Path) -> str:
    with path.open("rb") as file:
        return digest_of(file)


def _note_of(path: Path) -> Path:
    """Beside the file itself, so that every link to it finds the same note."""
    target = Path(os.path.realpath(path))
    return target.parent / NOTES / manifest.digest(target.name)
