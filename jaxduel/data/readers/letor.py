"""LETOR files: SVMlight lines of `label qid:N index:value ...`, one for each document.

Without `qid`, a `.query` file beside it gives the number of lines of each query in turn.
"""

import io
import itertools
import math
import os
import re
from typing import Any

import numpy as np

from jaxduel.core.checks import MAX_DIM
from jaxduel.data.datasets import QueryData
from jaxduel.data.readers.text import Line, ReadOptions, lines_of, place, quoted, read_text

MAX_VALUES = 50_000_000  # documents × features

# Reading in blocks refuses a file that is too large early, and narrows the search for a bad line.
_BLOCK_LINES = 2000
_SVMLIGHT = re.compile(r"qid:|\s\d+:[-+.\d]", re.IGNORECASE)


def looks_like_letor(text: str) -> bool:
    matches = [
        bool(_SVMLIGHT.search(line.text[:200])) for line in itertools.islice(lines_of(text), 20)
    ]
    return 2 * sum(matches) > len(matches)


def read_letor(source: str, text: str, options: ReadOptions) -> QueryData:
    if not (lines := list(lines_of(text))):
        raise ValueError(f"{source} is empty, apart from any blank lines and # comments")
    has_qid = "qid:" in lines[0].text.partition("#")[0].lower()
    listed_ids = None if has_qid else _listed_query_ids(source, len(lines), options.encoding)
    blocks = []
    for start in range(0, len(lines), _BLOCK_LINES):
        block = lines[start : start + _BLOCK_LINES]
        features, labels, query_ids = _read_block(source, block, needs_qid=listed_ids is None)
        blocks.append((features, labels, query_ids))
        dim = features.shape[1] - 1
        if len(lines) * dim > MAX_VALUES:
            raise ValueError(
                f"{source} has {len(lines):,} documents × {dim:,} features, "
                f"past the limit of {MAX_VALUES:,} values"
            )
    sparse, labels, query_ids = zip(*blocks, strict=True)
    ids = np.concatenate(query_ids) if listed_ids is None else listed_ids
    return QueryData(source, _dense(source, sparse), np.concatenate(labels), ids)


def _listed_query_ids(source: str, n_lines: int, encoding: str) -> np.ndarray | None:
    beside = [source + ".query", os.path.splitext(source)[0] + ".query"]
    path = next((path for path in beside if os.path.isfile(os.path.expanduser(path))), None)
    if path is None:
        return None
    sizes = []
    for line in lines_of(read_text(path, encoding)):
        if not re.fullmatch(r"\s*\d{1,9}\s*", line.text):
            cause = f"{quoted(line.text)} is not a number of documents"
            raise ValueError(f"{place(path, line.number)}: {cause}")
        sizes.append(int(line.text))
    if sum(sizes) != n_lines:
        raise ValueError(f"{path} counts {sum(sizes):,} documents, but {source} has {n_lines:,}")
    return np.repeat(np.arange(len(sizes)), sizes)


def _read_block(
    source: str, lines: list[Line], needs_qid: bool
) -> tuple[Any, np.ndarray, np.ndarray]:
    from sklearn.datasets import load_svmlight_file

    content = io.BytesIO("\n".join(line.text for line in lines).encode().lower())
    try:
        features, labels, query_ids = load_svmlight_file(content, zero_based=True, query_id=True)
    except (ValueError, OverflowError) as error:
        raise _first_fault(source, lines, needs_qid, str(error)) from None
    finite = np.isfinite(features.data).all() and np.isfinite(labels).all()
    complete = len(labels) == len(lines) and len(query_ids) == needs_qid * len(lines)
    if not finite or not complete or features.shape[1] - 1 > MAX_DIM:
        raise _first_fault(source, lines, needs_qid, "not every line is a document")
    return features, labels, query_ids


def _dense(source: str, blocks: tuple[Any, ...]) -> np.ndarray:
    """`[N, d]`. Indices count from 1, unless the file uses index 0."""
    indices = [block.indices for block in blocks if block.indices.size]
    if not indices:
        raise ValueError(f"{source} has no features; a line reads 'label qid:N 1:value 2:value …'")
    first = min(1, *(int(used.min()) for used in indices))
    width = max(block.shape[1] for block in blocks)
    for block in blocks:
        block.resize(block.shape[0], width)
    return np.concatenate([block[:, first:].toarray() for block in blocks])


def _first_fault(source: str, lines: list[Line], needs_qid: bool, otherwise: str) -> ValueError:
    """scikit-learn does not say where a file went wrong, so this finds the place."""
    for line in lines:
        text = line.text.partition("#")[0].strip() or line.text
        if fault := _fault(text.split(maxsplit=MAX_DIM + 4), needs_qid):  # more cannot be right
            column, cause = fault
            return ValueError(f"{place(source, line.number, column)}: {cause}")
    return ValueError(f"{source}, lines {lines[0].number} to {lines[-1].number}: {otherwise}")


def _fault(fields: list[str], needs_qid: bool) -> tuple[int, str] | None:
    if not _is_finite(fields[0]):
        return 1, f"{quoted(fields[0])} is not a relevance label; a title or note must start with #"
    if needs_qid and (len(fields) < 2 or not fields[1].lower().startswith("qid:")):
        return 2, (
            "there is no qid; each line must name its query, as in '2 qid:7 1:0.5 2:0.1', "
            "unless none does and a .query file lies beside this one"
        )
    if needs_qid and not re.fullmatch(r"-?\d{1,18}", fields[1][4:]):
        return 2, f"{quoted(fields[1])} must be qid: and a whole number of at most 18 digits"
    previous = -1
    for column, field in enumerate(fields[1 + needs_qid :], 2 + needs_qid):
        index, _, value = field.partition(":")
        if not index.isdecimal() or not _is_finite(value):
            return column, f"{quoted(field)} must be index:value, with a finite value such as 0.5"
        if float(index) > MAX_DIM:
            return column, f"feature index {index[:40]} is past the limit of {MAX_DIM:,}"
        if int(index) <= previous:
            return column, f"feature {index} comes after feature {previous}; indices must rise"
        previous = int(index)
    return None


def _is_finite(text: str) -> bool:
    try:
        return math.isfinite(float(text))
    except ValueError:
        return False
