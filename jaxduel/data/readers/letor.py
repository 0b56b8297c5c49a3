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
from jaxduel.core.messages import Option, OptionError
from jaxduel.data.datasets import QueryData
from jaxduel.data.readers.cells import Line, ReadOptions, label, lines_of, place, quoted
from jaxduel.data.readers.files import decoded, opened

MAX_VALUES = 50_000_000  # documents × features

# Reading in blocks refuses a file that is too large early, and narrows the search for a bad line.
_BLOCK_LINES = 2000
_SVMLIGHT = re.compile(r"qid:|^\s*[-+]?[.\d]+\s+\d+:[-+.\d]", re.IGNORECASE)
_QID = re.compile(r"(\s*[^\s#]+)\s+qid:([^\s#]+)", re.IGNORECASE)


def is_letor(source: str, text: str) -> bool:
    lines = list(itertools.islice(lines_of(text), 20))
    return 2 * sum(bool(_SVMLIGHT.search(line.text[:200])) for line in lines) > len(lines)


def read_letor(source: str, text: str, options: ReadOptions) -> QueryData:
    if not (lines := list(lines_of(text))):
        raise ValueError(f"{source} is empty, apart from any blank lines and # comments")
    ids = None if _QID.match(lines[0].text) else _listed_ids(source, len(lines), options.encoding)
    blocks = []
    for start in range(0, len(lines), _BLOCK_LINES):
        blocks.append(_read_block(source, lines[start : start + _BLOCK_LINES], ids is None))
        if len(lines) * (dim := blocks[-1][0].shape[1] - 1) > MAX_VALUES:
            size = f"{len(lines):,} documents × {dim:,} features"
            raise ValueError(f"{source} has {size}, past the limit of {MAX_VALUES:,} values")
    sparse, labels, texts = zip(*blocks, strict=True)
    if ids is None:
        qids = list(itertools.chain(*texts))
        are_whole = all(re.fullmatch(r"-?\d{1,18}", qid) for qid in set(qids))
        ids = np.array(list(map(int, qids))) if are_whole else np.array(qids, object)
    kept = _are_judged(source, relevance := np.concatenate(labels), options.outcomes)
    left_out = {} if kept.all() else {"not judged": int((~kept).sum())}
    features = _dense(source, sparse)[kept if left_out else slice(None)]
    return QueryData(source, features, relevance[kept], ids[kept], left_out=left_out)


def _are_judged(source: str, labels: np.ndarray, outcomes: dict[str, str]) -> np.ndarray:
    """Among grades from 0 up, -1 is LETOR's mark for a document that nobody judged."""
    grades, codes = np.unique(labels, return_inverse=True)
    if grades.tolist() == [-1, 1] and label("-1") not in outcomes:
        cause = f"{source}: the label -1 may mean not relevant or not judged; give "
        raise OptionError(cause, Option("outcomes", {-1: "keep"}), " or 'skip'")
    usual = {label("-1"): "skip"} if grades[0] == -1 and not (grades % 1).any() else {}
    kept = np.array([(usual | outcomes).get(str(grade)) != "skip" for grade in grades.tolist()])
    if not kept.any():
        raise ValueError(f"{source} has no document that was judged")
    return kept[codes]


def _listed_ids(source: str, n_lines: int, encoding: str) -> np.ndarray | None:
    stem = source.removesuffix(".gz")
    beside = [start + ".query" for start in (source, stem, os.path.splitext(stem)[0])]
    path = next((path for path in beside if os.path.isfile(os.path.expanduser(path))), None)
    if path is None:
        return None
    with opened(path) as file:
        lines = list(lines_of(decoded(path, file, encoding)))
    if bad := [line for line in lines if not re.fullmatch(r"\s*\d{1,9}\s*", line.text)]:
        cause = f"{quoted(bad[0].text)} is not a number of documents"
        raise ValueError(f"{place(path, bad[0].number)}: {cause}")
    if (total := sum(sizes := [int(line.text) for line in lines])) != n_lines:
        raise ValueError(f"{path} counts {total:,} documents, but {source} has {n_lines:,}")
    return np.repeat(np.arange(len(sizes)), sizes)


def _read_block(source: str, lines: list[Line], needs_qid: bool) -> tuple[Any, Any, list[str]]:
    """scikit-learn takes only numbers as query ids, so they are cut out first."""
    from sklearn.datasets import load_svmlight_file

    starts = [_QID.match(line.text) for line in lines]
    texts = [
        s[1] + ln.text[s.end() :] if s else ln.text for s, ln in zip(starts, lines, strict=True)
    ]
    try:
        content = io.BytesIO("\n".join(texts).encode())
        features, labels = load_svmlight_file(content, zero_based=True)
    except (ValueError, OverflowError) as error:
        raise _first_fault(source, lines, needs_qid, str(error)) from None
    qids = [start[2] for start in starts if start]
    finite = np.isfinite(features.data).all() and np.isfinite(labels).all()
    complete = len(labels) == len(lines) and len(qids) == needs_qid * len(lines)
    if not finite or not complete or features.shape[1] - 1 > MAX_DIM:
        raise _first_fault(source, lines, needs_qid, "not every line is a document")
    return features, labels, qids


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
    if needs_qid and not _QID.match(" ".join(fields[:2])):
        return 2, (
            "there is no qid; each line must name its query, as in '2 qid:7 1:0.5 2:0.1', "
            "unless none does and a .query file lies beside this one"
        )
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
