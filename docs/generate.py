"""Rewrites the generated parts of the manual from the option definitions and from results/."""

import re
import shutil
from pathlib import Path

from sysid_cli.cli.catalogue import blocks, families, options_of, summary_of
from sysid_cli.core.options import Options
from sysid_cli.experiment.config.keys import Extras, Setup
from sysid_cli.report.escaping import for_markdown
from sysid_cli.results.stored import Results
from sysid_cli.results.verdicts import Verdict, verdicts

DOCS = Path(__file__).parent
RESULTS = DOCS.parent / "results"
BLOCK = re.compile(r"(<!-- (reference|claims|table)\b(.*?) -->\n).*?(<!-- end -->)", re.DOTALL)
FIGURE = re.compile(r"\]\((?:docs/)?figures/(\w+)-(\w+)\.png\)")


def main() -> None:
    for page in [DOCS.parent / "README.md", *sorted(DOCS.glob("*.md"))]:
        text = page.read_text(encoding="utf-8")
        page.write_text(BLOCK.sub(filled, text), encoding="utf-8")
        for config, figure in FIGURE.findall(text):
            if (RESULTS / config).is_dir():
                (DOCS / "figures").mkdir(exist_ok=True)
                shutil.copy(RESULTS / config / "figures" / f"{figure}.png", DOCS / "figures" / f"{config}-{figure}.png")


def filled(block: re.Match[str]) -> str:
    opening, kind, arguments, closing = block.groups()
    if kind == "reference":
        return opening + reference() + closing
    config, *rest = arguments.split()
    if not (RESULTS / config).is_dir():
        print(f"There are no results of {config}, so what the manual says of it is left as it is.")
        return block[0]
    if kind == "table":
        return opening + (RESULTS / config / "tables" / f"{rest[0]}.md").read_text(encoding="utf-8") + closing
    rows = [claim_row(verdict) for verdict in verdicts(Results(RESULTS / config))]
    return opening + table(["Claim", "Verdict", "Evidence, with the 95% interval"], rows) + closing


def claim_row(verdict: Verdict) -> list[str]:
    """With many checks, the count and one of them: the first that fails, if any does."""
    shown = verdict.checks
    lead = ""
    if len(shown) > 3:
        lead = f"{sum(check.holds for check in shown)} of {len(shown)} checks hold. For example, "
        shown = [next((check for check in shown if not check.holds), shown[0])]
    evidence = lead + "<br>".join(for_markdown(check.evidence) for check in shown)
    return [for_markdown(verdict.claim.says), "holds" if verdict.holds else "**does not hold**", evidence]


def reference() -> str:
    parts = ["## Top-level keys\n", option_table(Setup, Extras)]
    for name, kind in blocks().items():
        parts += [f"### `{name}`\n\n{for_markdown(summary_of(kind))}\n", option_table(kind)]
    for heading, kinds in families().items():
        parts.append(f"## {heading}\n")
        for name, kind in kinds.items():
            parts += [f"### `{name}`\n\n{for_markdown(summary_of(kind))}\n", option_table(kind)]
    return "\n".join(part for part in parts if part)


def option_table(*kinds: type[Options]) -> str:
    rows = [
        [f"`{name}`", f"`{default}`" if default not in ("", "required") else default, description.replace("|", r"\|")]
        for kind in kinds
        for name, default, description in options_of(kind)
    ]
    return table(["Key", "Default", "Meaning"], rows) if rows else ""


def table(header: list[str], rows: list[list[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *rows])


if __name__ == "__main__":
    main()
