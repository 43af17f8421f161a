"""How many terms each selector needs, and what error it reaches with them."""

from collections.abc import Iterator

from sysid_cli.report.comparison import comparison
from sysid_cli.report.tabular import ReportTable
from sysid_cli.results.stored import Results

ORDER = 12
METRICS = ["size", "train_mse", "one_step_mse", "free_run_mse", "second_one_step_mse"]


def make(results: Results) -> Iterator[ReportTable]:
    if results.has("terms"):
        caption = "Sparsity and generalisation. Size is the number of terms besides the constant."
        yield comparison(results, "sparsity", caption, [name for name in METRICS if name in results.metrics])
