"""Experiment runner for nonlinear system identification."""

__version__ = "0.1.0"
