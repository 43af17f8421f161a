"""Filters that keep the covariance P of their weights."""
