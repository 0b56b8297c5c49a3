"""The columns of a log, whatever they came from, and their cells as text or numbers.

Cells repeat, so each distinct one is interpreted once and the rows are never looped over.
"""

import dataclasses
import reprlib
from collections import Counter
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxduel.core.messages import OptionError, printable
from jaxduel.data.readers.cells import MAX_CELL, as_text, as_texts, number, quoted, shortened
from jaxduel.data.readers.log_columns import MAY_HOLD_ANYTHING, Named, find_roles


@dataclasses.dataclass(frozen=True)
class Column:
    name: str
    role: str
    cells: pd.Series  # its index is each row's position in the source
    where: Callable[[int], str]  # from a position to words such as "log.csv, row 7"

    @cached_property
    def distinct(self) -> tuple[np.ndarray, list[str]]:
        """Each row's index into the distinct texts, and those texts. A missing cell is empty."""
        cells, is_checked = self.cells, self.role not in MAY_HOLD_ANYTHING
        try:
            codes, values = pd.factorize(cells, use_na_sentinel=False)
        except TypeError:
            is_nested = ~cells.map(pd.api.types.is_scalar).to_numpy(bool)
            if is_checked:
                raise self.fault(is_nested, "the cell must hold text or numbers") from None
            codes, values = pd.factorize(cells.mask(is_nested, cells.map(reprlib.repr)).fillna(""))
        texts = as_texts(values)
        if is_checked and max(map(len, texts), default=0) > MAX_CELL:
            is_long = np.array([len(text) > MAX_CELL for text in texts])[codes]
            raise self.fault(is_long, f"{{}} has over {MAX_CELL:,} characters")
        return codes, texts

    @property
    def is_numeric(self) -> bool:
        return self.cells.dtype.kind in "iuf"

    def map(self, function: Callable[[str], Any], dtype: type = bool) -> np.ndarray:
        """`[N]` the function of each row's text, which is called once for each distinct text."""
        codes, texts = self.distinct
        return np.array([function(text) for text in texts], dtype)[codes]

    def numbers(self) -> np.ndarray:
        """`[N]`, with NaN for what is not a number."""
        try:
            return self.cells.to_numpy(float, na_value=np.nan)
        except (ValueError, TypeError, OverflowError):
            return self.map(number, float)

    def is_missing(self) -> np.ndarray:
        if self.is_numeric:
            return self.cells.isna().to_numpy()
        return self.map(lambda text: text.lower() in ("", "-", "na", "n/a", "nan", "null"))

    def first_of(self, rows: np.ndarray) -> str:
        """The cell in the first row that a mask marks, shortened for a message."""
        return shortened(as_text(self.cells.iloc[int(np.argmax(rows))]))

    def fault(self, bad: np.ndarray, cause: str, *advice: object) -> ValueError:
        """An error that names the first `bad` row. `{}` in `cause` stands for that row's cell."""
        where = f"{self.where(self.cells.index[np.argmax(bad)])}, column {quoted(self.name)}"
        return OptionError(f"{where}: {cause.replace('{}', repr(self.first_of(bad)))}", *advice)


class Table(NamedTuple):
    """The columns of a log that have a role, and the count of rows left out for each reason."""

    source: str
    header: list[str]
    columns: dict[str, list[Column]]
    left_out: Counter[str]

    @property
    def n_rows(self) -> int:
        return len(self.having(*self.columns)[0].cells)

    def column(self, role: str) -> Column:
        return self.columns[role][0]

    def having(self, *roles: str) -> list[Column]:
        return [column for role in roles for column in self.columns.get(role, [])]

    def without(self, rows: np.ndarray, reason: str) -> "Table":
        """The only way in which a row is dropped, so that each one is counted."""
        if not rows.any():
            return self
        columns = {
            role: [dataclasses.replace(column, cells=column.cells[~rows]) for column in group]
            for role, group in self.columns.items()
        }
        left_out = self.left_out + Counter({reason: int(rows.sum())})
        return self._replace(columns=columns, left_out=left_out)


def make_table(
    source: str,
    header: list[str],
    named: Named,
    cells_at: Callable[[int], pd.Series],
    row_name: Callable[[int], str],
) -> Table:
    def where(row: int) -> str:
        return f"{source}, {row_name(row)}"

    columns = {
        role: [Column(header[at], role, cells_at(at), where) for at in places]
        for role, places in find_roles(source, header, named).items()
    }
    return Table(source, header, columns, Counter())


def frame_table(source: str, frame: pd.DataFrame, named: Named) -> Table:
    labels = frame.index
    if isinstance(labels, pd.DatetimeIndex) and labels.name is None:
        labels = labels.rename("DatetimeIndex")
    # As groupby and set_index leave them, arms or dates may be in the index.
    levels = [i for i, name in enumerate(labels.names) if name is not None and name not in frame]
    columns = [cells for _, cells in frame.items()] + list(map(labels.get_level_values, levels))
    return make_table(
        source,
        [as_text(cells.name) for cells in columns],
        named,
        lambda at: pd.Series(columns[at]).reset_index(drop=True),
        lambda row: printable(f"row {labels[row]}"),
    )
