"""Spells the cells of a large table. Most repeat, and spelling each value once is several times as fast."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

_BATCH_ROWS = 10_000
_Speller = Callable[[str, object], str]


def spelled_rows(table: pd.DataFrame, spell: _Speller) -> Iterator[Iterator[tuple[str, ...]]]:
    """The rows, in batches. `spell` gets a column's name and a plain value, or None for a missing one."""
    for start in range(0, len(table), _BATCH_ROWS):
        batch = table.iloc[start : start + _BATCH_ROWS]
        yield zip(*(_spelled(name, batch[name], spell) for name in batch.columns), strict=True)


def _spelled(name: str, column: pd.Series, spell: _Speller) -> list[str]:
    if column.dtype == object:
        texts = column.tolist()
        by_text = {text: spell(name, text) for text in set(texts)}
        return list(map(by_text.__getitem__, texts))
    codes, distinct = column.factorize()
    # A missing value has the code -1, which picks the cell at the end.
    cells = np.array([spell(name, value) for value in (*distinct.tolist(), None)], object)
    return list(cells[codes].tolist())
