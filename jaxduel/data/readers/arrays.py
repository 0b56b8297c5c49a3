"""A matrix in NumPy's .npy or .npz, or in MATLAB's .mat. Sizes are checked before it is read."""

import io
import math
import zipfile
import zlib
from collections.abc import Callable, Mapping
from typing import Any, BinaryIO

import numpy as np
import pandas as pd

from jaxduel.core.matrices import check_square
from jaxduel.core.messages import OptionError
from jaxduel.data.readers.cells import ReadOptions
from jaxduel.data.readers.files import check_unpacked, chosen_part

_NPY_HEADER = 2**14  # more bytes than NumPy allows one
_MAT_HEADER, _MAT_COMPRESSED = 128, 15
_Shapes = Mapping[str, tuple[int, ...]]


def parse_npy(source: str, file: BinaryIO, options: ReadOptions) -> np.ndarray:
    _check_shape(source, _npy_header(source, file)[0])
    return np.lib.format.read_array(file, allow_pickle=False)


def parse_npz(source: str, file: BinaryIO, options: ReadOptions) -> Any:
    archive = np.load(file, allow_pickle=False)
    members = archive.zip.infolist()
    check_unpacked(source, sum(member.file_size for member in members))
    # With other methods, `zipfile` unpacks a block whole before it counts the bytes.
    if {member.compress_type for member in members} - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
        raise ValueError("NumPy never packs so")
    headers = {name: _npy_header(source, archive.zip.open(f"{name}.npy")) for name in archive}
    words = {name: shape for name, (shape, dtype) in headers.items() if dtype.kind in "US"}
    arrays = {name: shape for name, (shape, _) in headers.items() if name not in words}
    return _named_matrix(source, arrays, words, archive.__getitem__, options.key)


def parse_mat(source: str, file: BinaryIO, options: ReadOptions) -> Any:
    from scipy.io import loadmat, whosmat

    check_unpacked(source, _mat_bytes(file))
    found = whosmat(file)
    words = {name: shape for name, shape, kind in found if kind in ("char", "cell")}
    arrays = {name: shape for name, shape, _ in found if name not in words}

    def load(name: str) -> Any:
        return loadmat(file, variable_names=[name], squeeze_me=True)[name]

    return _named_matrix(source, arrays, words, load, options.key)


def _npy_header(source: str, file: BinaryIO) -> tuple[tuple[int, ...], np.dtype]:
    start = io.BytesIO(file.read(_NPY_HEADER))  # NumPy would read a header of any length
    file.seek(0)
    is_old = np.lib.format.read_magic(start) == (1, 0)
    read = np.lib.format.read_array_header_1_0 if is_old else np.lib.format.read_array_header_2_0
    shape, _, dtype = read(start)
    check_unpacked(source, math.prod(shape) * dtype.itemsize)
    return shape, dtype


def _mat_bytes(file: BinaryIO) -> int:
    """What the variables declare. Each starts with its type and size, as does what it packs."""
    tag = np.dtype("<u4" if file.read(_MAT_HEADER).endswith(b"IM") else ">u4")
    total = 0
    while start := file.read(8):
        (kind, size), at = np.frombuffer(start, tag).tolist(), file.tell()
        if kind == _MAT_COMPRESSED:
            start = zlib.decompressobj().decompress(file.read(min(size, 2**12)), 8)
        total += int(np.frombuffer(start, tag)[1])
        file.seek(at + size)
    return total


def _check_shape(source: str, shape: tuple[int, ...]) -> None:
    try:
        check_square(shape, source)
    except ValueError as error:
        raise OptionError(error) from None  # any other error is taken for damage


def _named_matrix(
    source: str, arrays: _Shapes, words: _Shapes, load: Callable[[str], Any], key: str | None
) -> Any:
    """The only square array, or that named `key`. A list of as many texts names its arms."""
    squares = [
        name for name, shape in arrays.items() if len(shape) == 2 and 1 < shape[0] == shape[1]
    ]
    key = chosen_part(source, "square array", list(arrays) if key else squares, key)
    _check_shape(source, arrays[key])
    values = load(key)
    lists = [name for name, shape in words.items() if math.prod(shape) == arrays[key][0]]
    if len(lists) != 1:
        return values
    names = np.ravel(load(lists[0])).astype(str)
    return pd.DataFrame(values.toarray() if hasattr(values, "toarray") else values, names, names)
