"""How the structure of kernel and evolving models changes as they learn."""

from collections.abc import Iterator

from matplotlib.ticker import MaxNLocator

from sysid_cli.report.drawing import ReportFigure, add_legend, grid, line_style, point_title
from sysid_cli.results.naming import in_words
from sysid_cli.results.stored import Results

ORDER = 40
EACH_OUTPUT = True


def make(results: Results) -> Iterator[ReportFigure]:
    if not results.has("rule_history"):
        return
    point = results.points[0]
    histories = {label: results.rows("rule_history", point, label) for label in results.labels}
    histories = {label: rows for label, rows in histories.items() if len(rows)}
    if not histories:
        return
    figure, axes = grid(3, 1, 1.6, sharex=True)
    rules, centres, widths = axes[:, 0]
    for label, rows in histories.items():
        style, by_step = line_style(results.style_order, label, drawstyle="steps-post"), rows.groupby("step")
        rules.plot(by_step.size(), **style)
        if rows["width"].notna().any():
            width = by_step["width"].agg(["min", "median", "max"])
            centres.plot(by_step["centres"].sum(), **style)
            widths.plot(width["median"], **style)
            band = {"step": "post", "color": style["color"], "alpha": 0.1, "linewidth": 0}
            widths.fill_between(width.index, width["min"], width["max"], **band)
    rules.set(ylabel="Rules", ylim=(0, None), title=point_title(point["values"]))
    rules.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    centres.set(ylabel="Centres", ylim=(0, None))
    widths.set(xlabel="Sample", ylabel="Kernel width", ylim=(0, None))
    widths.margins(x=0.01)
    add_legend(figure)
    caption = "Rules, centres of all rules, and kernel widths while the first run is learnt"
    caption += f", at {in_words(point['values'])}." if point["values"] else "."
    caption += " A width is the median over the rules, in the regressors' scaled units, and its band is their range."
    yield ReportFigure("rules", caption, figure)
