"""One row of inputs, as a result gives it."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np


class Point(np.ndarray):
    """A vector whose entries also go by name. It holds objects if any is a category or a date.

    >>> x = Point([1.5, 2.0], ["a", "b"])
    >>> print(x, x[0], x["b"], 2 * x)
    {'a': 1.5, 'b': 2.0} 1.5 2.0 [3. 4.]
    """

    names: tuple[str, ...] = ()

    def __new__(cls, values: Sequence[Any], names: Sequence[str]) -> Self:
        is_numeric = all(isinstance(each, float) for each in values)
        point = np.array(values, np.float64 if is_numeric else object).view(cls)
        point.names = tuple(names)
        return point

    def __array_finalize__(self, source: Any) -> None:
        if isinstance(source, Point) and source.shape == self.shape:
            self.names = source.names

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        """What is computed from it is a plain array or number."""
        return np.asarray(array) if array.ndim else np.asarray(array)[()]

    def __reduce__(self) -> Any:
        return (Point, (self.tolist(), self.names)) if self.names else np.asarray(self).__reduce__()

    def _position(self, key: Any) -> Any:
        if isinstance(key, str) and key not in self.names:
            raise KeyError(key)
        return self.names.index(key) if isinstance(key, str) else key

    def __getitem__(self, key: Any) -> Any:
        return np.asarray(self)[self._position(key)]

    def __setitem__(self, key: Any, value: Any) -> None:
        np.asarray(self)[self._position(key)] = value

    def to_dict(self) -> dict[str, Any]:
        return dict(zip(self.names, self.tolist(), strict=True))

    def __repr__(self) -> str:
        return repr(self.to_dict() if self.names else np.asarray(self))

    __str__ = __repr__
