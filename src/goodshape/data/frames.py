"""Other libraries' data frames and series, as pandas' own."""

from typing import Any

_AS_THEY_ARE = ("builtins", "goodshape", "numpy", "pandas")


def as_pandas(data: Any) -> Any:
    """Converts polars' and Arrow's tables and columns, and leaves anything else as it is."""
    if type(data).__module__.partition(".")[0] in _AS_THEY_ARE:
        return data
    import narwhals.stable.v2 as nw

    data = nw.from_native(data, pass_through=True, allow_series=True)
    data = data.collect() if isinstance(data, nw.LazyFrame) else data
    return data.to_pandas() if hasattr(data, "to_pandas") else data


def is_frame(data: Any) -> bool:
    return hasattr(data, "iloc") and data.ndim == 2
