"""Differential equations that the user types, and their compiled integration."""
