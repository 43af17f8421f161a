"""Kernel and fuzzy models that learn sample by sample."""
