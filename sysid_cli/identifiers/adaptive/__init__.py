"""Adaptive filters, and all that a fast one of your own needs. `nlms.py` is the example to copy."""

from sysid_cli.core.compilation import inlined
from sysid_cli.identifiers.adaptive._filter import AdaptiveFilter
from sysid_cli.identifiers.adaptive._gradient import GradientFilter, descent
from sysid_cli.identifiers.adaptive._model import Update, dot
from sysid_cli.runtime.simd import Real

__all__ = ["AdaptiveFilter", "GradientFilter", "Real", "Update", "descent", "dot", "inlined"]
