"""Limits on a file's size and nesting, which are checked before it is read or used."""

from pathlib import Path
from typing import Any


def read_at_most(path: Path, n_bytes: int) -> bytes:
    """The file's bytes. A larger file is refused unread, and a pipe once it has given more."""
    if (size := path.stat().st_size) <= n_bytes:
        with path.open("rb") as file:
            content = file.read((size or n_bytes) + 1)
        if len(content) <= n_bytes:
            return content
    raise ValueError(f"the file is larger than the limit of {n_bytes / 2**20:g} MiB")


def check_nesting(value: Any, at_most: int) -> None:
    """Refuses lists and dicts that lie over `at_most` deep. Each dot in a key is a level too."""
    stack = [(value, 1)]
    while stack:
        value, depth = stack.pop()
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            level = depth + key.count(".") if isinstance(key, str) else depth
            if level > at_most:
                raise too_deep(at_most)
            if isinstance(item, (list, dict)):
                stack.append((item, level + 1))


def too_deep(at_most: int) -> ValueError:
    return ValueError(f"its values are nested past the limit of {at_most} levels")
