"""A table in Parquet, which pyarrow parses."""

from typing import BinaryIO

import pandas as pd

from jaxduel.data.readers.cells import ReadOptions
from jaxduel.data.readers.files import check_unpacked


def parse_parquet(source: str, file: BinaryIO, options: ReadOptions) -> pd.DataFrame:
    from pyarrow import parquet

    metadata = parquet.read_metadata(file)
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    chunks = [group.column(i) for group in groups for i in range(group.num_columns)]
    # A run of equal values takes no room in the file, but up to 8 bytes each once it is read.
    check_unpacked(source, sum(max(c.total_uncompressed_size, 8 * c.num_values) for c in chunks))
    # As a dictionary, a long text that many rows share is held once.
    names = [metadata.schema.column(i).path for i in range(metadata.num_columns)]
    return parquet.ParquetFile(file, read_dictionary=names).read(use_threads=False).to_pandas()
