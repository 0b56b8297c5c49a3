"""Arrays from an `.npz` file, whose sizes are checked before they are unpacked."""

import math
import zipfile

import numpy as np

_HEADER_BYTES = 2**14  # more than the header of any `.npy` that NumPy will read
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)


def unpacked_bytes(archive: zipfile.ZipFile, name: str) -> int:
    """What a member declares. `zipfile` unpacks no more than that."""
    return archive.getinfo(f"{name}.npy").file_size


def read_array(archive: zipfile.ZipFile, name: str, at_most: int) -> np.ndarray:
    """Raises ValueError if it holds over `at_most` bytes, or not as many as its shape needs."""
    # With the other methods, `zipfile` unpacks a block whole before it counts the bytes.
    if archive.getinfo(f"{name}.npy").compress_type not in _METHODS:
        raise ValueError(f"{name} is packed in a way that NumPy never uses")
    size = unpacked_bytes(archive, name)
    if size > at_most + _HEADER_BYTES:
        raise ValueError(f"{name} unpacks to {size:,} bytes, where {at_most:,} are expected")
    with archive.open(f"{name}.npy") as member:
        if np.lib.format.read_magic(member) != (1, 0):
            raise ValueError(f"{name} is not an array that jaxduel wrote")
        shape, _, dtype = np.lib.format.read_array_header_1_0(member)
        # With no byte left over, the whole member is read, and so its checksum is checked.
        if member.tell() + math.prod(shape) * dtype.itemsize != size:
            raise ValueError(f"{name} does not hold the shape {shape} that it declares")
        member.seek(0)
        return np.lib.format.read_array(member, allow_pickle=False)
