"""The templates of exports that are source code."""

from collections.abc import Callable

from jinja2 import Environment, PackageLoader


def environment(**filters: Callable[..., str]) -> Environment:
    templates = Environment(
        loader=PackageLoader("goodshape.export", "."),
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters |= filters
    return templates
