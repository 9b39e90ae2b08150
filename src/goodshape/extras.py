"""Importing what only an extra installs."""

from importlib import import_module
from typing import Any


class MissingExtra(ImportError):
    pass


def require(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtra(
            f'This needs {module}; in goodshape\'s folder, run: pip install ".[{extra}]"'
        ) from error
