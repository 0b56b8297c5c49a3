"""A sheet of an Excel workbook, as the text that Excel would save, so that titles read the same."""

import csv
import io
import warnings
import zipfile
from typing import BinaryIO

from jaxduel.data.readers.cells import ReadOptions
from jaxduel.data.readers.files import check_unpacked, chosen_part

_CELL_BYTES = 32  # about what a cell takes in the workbook; blanks between cells count the same


def parse_xlsx(source: str, file: BinaryIO, options: ReadOptions) -> str:
    import openpyxl

    check_unpacked(source, sum(member.file_size for member in zipfile.ZipFile(file).infolist()))
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # about styles
        book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        for sheet in book:
            sheet.reset_dimensions()  # some programs declare a wrong size
        # A sheet of notes is no table, having no row with two cells.
        starts = {sheet.title: sheet.iter_rows(max_row=100, values_only=True) for sheet in book}
        filled = [name for name in starts if any(len(r) - r.count(None) > 1 for r in starts[name])]
        rows, n_bytes = [], 0
        for row in book[chosen_part(source, "table", filled, options.key)].values:
            n_bytes += _CELL_BYTES * (len(row) + 1) + sum(len(c) for c in row if type(c) is str)
            check_unpacked(source, n_bytes)
            rows.append(row)
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()
