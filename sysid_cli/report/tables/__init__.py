"""One file for each sort of table.

Each defines `ORDER`, its place in the report, and `make(results)`, which yields a `ReportTable` for each table and
nothing for results that it does not apply to.
"""
