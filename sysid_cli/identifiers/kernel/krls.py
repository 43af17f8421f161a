"""Weighted kernel recursive least squares (Engel, Mannor and Meir; Shafieezadeh-Abadeh and Kalhor)."""

from sysid_cli.identifiers.kernel._model import KernelIdentifier


class Krls(KernelIdentifier):
    """Kernel RLS with a bounded dictionary of Gaussians, whose width it tunes as it learns."""
