"""Lists of rows as DataFrames, and the arithmetic that several views share."""

from array import array
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from stmtprof.analysis.runs import Timing
from stmtprof.profile.columnar import column
from stmtprof.profile.data import ProfileData

Z_95 = 1.959964
_SUMMARISERS = {"exact": "all", "shortest_seconds": "min", "longest_seconds": "max"}


def frame(data: ProfileData, table: str, /, **dtypes: type) -> pd.DataFrame:
    """The named columns of a table of the profile. In a float column None becomes NaN.

    Text is held as `object`: pandas' string type may be Arrow's, which refuses names that are not UTF-8.
    """
    return pd.DataFrame(
        {
            name: pd.Series(_array(column(data, table, name), dtype), dtype=dtype)
            for name, dtype in dtypes.items()
        }
    )


def _array(values: Iterable[Any], dtype: type) -> np.ndarray:
    return np.array(values, dtype) if isinstance(values, array) else np.fromiter(values, dtype)


def look_up(table: pd.DataFrame, ids: pd.Series) -> pd.DataFrame:
    """The rows of `table` at `ids`, aligned with `ids`."""
    return table.take(ids.to_numpy()).set_axis(ids.index)


def numbered(texts: pd.Series, known: list[str]) -> pd.Series:
    """Each text's index in `known`, or -1. Grouping by text would turn it into pandas' string type."""
    numbers = {text: number for number, text in enumerate(known)}
    return pd.Series([numbers.get(text, -1) for text in texts.tolist()], texts.index, dtype=int)


def add_up(tallies: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Combine the tallies that share `keys`."""
    rules = {name: _SUMMARISERS.get(name, "sum") for name in tallies.columns if name not in (*keys, "thread")}
    return tallies.groupby(keys, sort=False).agg(rules)


def add_up_for_each(tallies: pd.DataFrame, key: str, how_many: int) -> pd.DataFrame:
    """A row for each id below `how_many`. One without tallies was never reached: exactly 0."""
    sums = add_up(tallies, [key])
    ids = pd.RangeIndex(how_many)
    nothing = {"exact": True, "shortest_seconds": np.nan, "longest_seconds": np.nan}
    return pd.DataFrame(
        {name: sums[name].reindex(ids, fill_value=nothing.get(name, 0)) for name in sums.columns}
    )


def counts(values: pd.Series, measured: pd.Series) -> pd.Series:
    return values.astype("Int64").where(measured)


def flags(values: pd.Series, measured: pd.Series) -> pd.Series:
    return values.astype("boolean").where(measured)


def seconds(values: pd.Series, timing: Timing, measured: pd.Series | bool = True) -> pd.Series:
    """Samples can land in code that has no counter, so a time above 0 was measured wherever it is."""
    return values.where((measured | (values > 0)) & (timing.seconds is not None))


def ratio(amounts: pd.Series, occasions: pd.Series, exact: pd.Series) -> pd.Series:
    """Missing where there was no occasion, or where only a lower bound of them is known."""
    return amounts / occasions.where(exact & (occasions > 0))


def percent(times: pd.Series, timing: Timing) -> pd.Series:
    return times / (timing.seconds or np.nan) * 100


def margin(samples: pd.Series, times: pd.Series, timing: Timing) -> pd.Series:
    """The distance, in points, from a sampled share to the far end of its 95% Wilson interval.

    The usual normal interval would claim certainty for a row with no samples.
    """
    if not timing.samples or timing.samples < 0 or not timing.seconds:
        return times * np.nan
    share = (samples / timing.samples).clip(0, 1)
    weight = Z_95**2 / timing.samples
    centre = (share + weight / 2) / (1 + weight)
    half_width = (weight * share * (1 - share) + weight**2 / 4) ** 0.5 / (1 + weight)
    distance = (centre - share).abs() + half_width
    return (distance * 100 * timing.sampled_seconds / timing.seconds).where(times.notna())


def within_noise(seconds_per_hit: pd.Series, timing: Timing) -> pd.Series:
    """Whether a stamped time is too small to tell from the stamp's own jitter."""
    noise = timing.stamp_noise_seconds
    return flags(seconds_per_hit < (noise or 0.0), seconds_per_hit.notna() & (noise is not None))
