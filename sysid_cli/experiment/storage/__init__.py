"""Keeping finished work, and publishing it as tables."""
