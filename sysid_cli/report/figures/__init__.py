"""One file for each sort of figure.

Each defines `ORDER`, its place in the report, and `make(results)`, which yields a `ReportFigure` for each figure and
nothing for results that it does not apply to. With `EACH_OUTPUT = True`, it is made for each of several outputs.
"""
