"""Stored results: their format, how to read them, and the verdicts on their claims."""
