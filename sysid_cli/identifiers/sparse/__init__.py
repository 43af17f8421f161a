"""Weighted sums of terms that are chosen from a pool."""
