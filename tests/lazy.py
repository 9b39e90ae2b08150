"""`torch`, imported on first use, so that a file's other tests run where it is absent."""

from importlib import import_module


class _LazyModule:
    def __init__(self, name):
        self._name = name

    def __getattr__(self, name):
        if name.startswith("_"):  # pytest and doctest probe every global
            raise AttributeError(name)
        return getattr(import_module(self._name), name)


torch = _LazyModule("torch")
