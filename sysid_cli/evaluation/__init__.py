"""Judging models: splits, scores and residual tests."""
