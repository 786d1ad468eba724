"""Names that are imported on first use, so that a command pays only for what it needs."""

from collections.abc import Callable
from importlib import import_module
from typing import Any


def exports(package: str, **homes: str) -> Callable[[str], Any]:
    """A package's ``__getattr__``. ``homes`` gives each name's module; an empty one, that it is a module."""

    def find(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        module = import_module(f"{package}.{homes[name] or name}")
        return getattr(module, name) if homes[name] else module

    return find
