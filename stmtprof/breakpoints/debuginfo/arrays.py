"""Set operations on integer arrays.

numpy's own hash, which is slower for these nearly sorted keys, and import numpy.ma, which takes longer than
reading a small program.
"""

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.int64]


def distinct(keys: Indices) -> tuple[Indices, Indices]:
    """The first index of each distinct key, in the order of the keys; and each key's rank among them."""
    order = keys.argsort(kind="stable")
    ordered = keys[order]
    is_new = np.ones(len(keys), bool)
    is_new[1:] = ordered[1:] != ordered[:-1]
    rank = np.empty(len(keys), np.int64)
    rank[order] = is_new.cumsum() - 1
    return order[is_new], rank


def is_among(keys: Indices, others: Indices) -> NDArray[np.bool_]:
    ordered = np.sort(others)
    return np.greater(ordered.searchsorted(keys, "right"), ordered.searchsorted(keys))
