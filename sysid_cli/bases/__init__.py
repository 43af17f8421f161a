"""Pools of candidate terms: one file for each kind."""
