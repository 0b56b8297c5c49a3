"""The columns of a log, whatever they came from, and their cells as text.

Cells repeat, so each distinct one is interpreted once and the rows are never looped over.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxduel.core.messages import OptionError, printable
from jaxduel.data.readers.log_columns import Named, NotALogError, Roles, find_roles
from jaxduel.data.readers.text import MAX_CELL, quoted, shortened


class Column(NamedTuple):
    source: str
    name: str
    cells: pd.Series

    def distinct(self) -> tuple[np.ndarray, list[str]]:
        """Each row's index into the distinct texts, and those texts. A missing cell is empty."""
        where = f"{self.source}, column {quoted(self.name)}"
        try:
            codes, values = pd.factorize(self.cells, use_na_sentinel=False)
        except TypeError:
            raise ValueError(f"{where} must hold text or numbers") from None
        texts = as_texts(values)
        if len(longest := max(texts, key=len, default="")) > MAX_CELL:
            raise ValueError(f"{where}: {quoted(longest)} has over {MAX_CELL:,} characters")
        return codes, texts

    def map(self, function: Callable[[str], Any], dtype: type = bool) -> np.ndarray:
        """`[N]` the function of each row's text, which is called once for each distinct text."""
        codes, texts = self.distinct()
        return by_row(codes, [function(text) for text in texts], dtype)

    def first_of(self, rows: np.ndarray) -> str:
        """The cell in the first row that a mask marks, shortened for a message."""
        return shortened(as_text(self.cells.iloc[int(np.argmax(rows))]))


class Table(NamedTuple):
    """The columns of a log that have a role."""

    source: str
    columns: dict[str, list[Column]]  # by role; only "ties" has more than one
    rows: np.ndarray  # each row's position in the source
    row_name: Callable[[int], str]  # from a position to words such as "row 7"

    def column(self, role: str) -> Column:
        return self.columns[role][0]

    def only(self, keep: np.ndarray) -> "Table":
        if keep.all():
            return self
        columns = {
            role: [c._replace(cells=pd.Series(c.cells.array[keep], copy=False)) for c in group]
            for role, group in self.columns.items()
        }
        return self._replace(columns=columns, rows=self.rows[keep])

    def fault(self, column: Column, bad: np.ndarray, cause: str, *advice: object) -> ValueError:
        """An error that names the first `bad` row. `{}` in `cause` stands for that row's cell."""
        cause = cause.replace("{}", repr(column.first_of(bad)))
        where = f"{self.row_name(int(self.rows[np.argmax(bad)]))}, column {quoted(column.name)}"
        return OptionError(f"{self.source}, {where}: {cause}", *advice)


def make_table(
    source: str,
    header: list[str],
    roles: Roles,
    cells_at: Callable[[int], pd.Series],
    row_name: Callable[[int], str],
) -> Table:
    columns = {
        role: [Column(source, header[at], cells_at(at)) for at in places]
        for role, places in roles.items()
    }
    n_rows = len(next(iter(columns.values()))[0].cells)
    return Table(source, columns, np.arange(n_rows), row_name)


def roles_in(source: str, header: list[str], named: Named) -> Roles:
    try:
        return find_roles(header, named)
    except ValueError as error:
        kind = NotALogError if isinstance(error, NotALogError) else OptionError
        raise kind(f"{source}: ", error) from None


def frame_table(source: str, frame: pd.DataFrame, named: Named) -> Table:
    labels = frame.index
    # As groupby and set_index leave them, arms or dates may be in the index.
    levels = [i for i, name in enumerate(labels.names) if name is not None and name not in frame]
    header = [as_text(name) for name in [*frame.columns, *(labels.names[i] for i in levels)]]

    def cells_at(at: int) -> pd.Series:
        if at >= frame.shape[1]:
            return pd.Series(labels.get_level_values(levels[at - frame.shape[1]]))
        return frame.iloc[:, at]

    roles = roles_in(source, header, named)
    return make_table(source, header, roles, cells_at, lambda i: printable(f"row {labels[i]}"))


def as_texts(values: pd.Series | pd.Index) -> list[str]:
    cells = np.asarray(values, object).tolist()
    return [cell.strip() if type(cell) is str else as_text(cell) for cell in cells]


def as_text(value: Any) -> str:
    if isinstance(value, str):
        return value.strip()
    if pd.isna(value) is True:
        return ""
    # A missing value turns a column of whole numbers into floats.
    is_whole = isinstance(value, float | np.floating) and float(value).is_integer()
    return str(int(value) if is_whole else value)


def by_row(codes: np.ndarray, values: Sequence[Any], dtype: type = bool) -> np.ndarray:
    return np.array(values, dtype)[codes]
