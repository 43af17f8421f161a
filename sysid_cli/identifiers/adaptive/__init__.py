"""Adaptive filters, and all that a fast one of your own needs. `nlms.py` is the example to copy."""

from builtins import abs  # it works on eight runs too

from sysid_cli.core.compilation import inlined
from sysid_cli.identifiers.adaptive._filter import AdaptiveFilter
from sysid_cli.identifiers.adaptive._gradient import GradientFilter, descent
from sysid_cli.identifiers.adaptive._model import Update, dot
from sysid_cli.runtime.elementary import exp, log, sign, tanh
from sysid_cli.runtime.simd import Real, at_least, at_most, like, sqrt, where

__all__ = [
    "AdaptiveFilter",
    "GradientFilter",
    "Real",
    "Update",
    "abs",
    "at_least",
    "at_most",
    "descent",
    "dot",
    "exp",
    "inlined",
    "like",
    "log",
    "sign",
    "sqrt",
    "tanh",
    "where",
]
