"""One file for each sort of figure.

Each defines `ORDER`, its place in the report, and `make(results)`, which yields a `Plate` for each figure and
nothing for results that it does not apply to.
"""
