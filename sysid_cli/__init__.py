"""Experiment runner for nonlinear system identification.

The public names are imported on first use, so that the command starts without NumPy. `__init__.pyi` gives their types.
"""

import importlib

__version__ = "0.2.0"

_HOMES = {
    "api": ["load", "plot", "run"],
    "search.fitting": ["fit"],
    "fitted.model": ["ExtrapolationWarning", "FittedModel"],
    "fitted.prediction": ["Prediction"],
    "fitted.stream": ["Stream"],
    "core.errors": ["Diverged", "InputError", "MissingData"],
    "results.stored": ["Results"],
}
__all__ = sorted(name for names in _HOMES.values() for name in names)


def __getattr__(name: str) -> object:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{home}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
