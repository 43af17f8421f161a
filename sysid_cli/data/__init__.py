"""Signals, noise and files."""
