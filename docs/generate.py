"""Rewrites the generated parts of the manual from the option definitions and from results/.

With --pictures it also runs the worked examples, and keeps the figures that they draw.
"""

import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from PIL import Image

from sysid_cli.cli.catalogue import Option, blocks, families, options_of, summary_of
from sysid_cli.core.options import Options
from sysid_cli.experiment.config.keys import Extras, Setup
from sysid_cli.report.escaping import for_markdown
from sysid_cli.results.naming import decibels, format_metric, in_decibels, metric_title
from sysid_cli.results.stored import Results
from sysid_cli.results.verdicts import Finding, Verdict, verdicts

DOCS = Path(__file__).parent
RESULTS = DOCS.parent / "results"
BLOCK = re.compile(r"(<!-- (reference|rivals)\b(.*?) -->\n).*?(<!-- end -->)", re.DOTALL)
FIGURE = re.compile(r"\]\((?:docs/)?figures/(\w+)-(\w+)\.png\)")
# Each worked example's picture, its page, and the file that the example writes.
PICTURES = [
    ("oven-record.png", "control.md", "oven/figures/record.png"),
    ("rig-held_out.png", "your-data.md", "results/rig_fit/figures/close_up.png"),
    ("rig-band.png", "models.md", "band.png"),
    ("mine-emse.png", "extending.md", "results/mine/figures/emse.png"),
]


def main() -> None:
    for page in [DOCS.parent / "README.md", *sorted(DOCS.glob("*.md"))]:
        text = page.read_text(encoding="utf-8")
        page.write_text(BLOCK.sub(filled, text), encoding="utf-8")
        for config, figure in FIGURE.findall(text):
            if (RESULTS / config).is_dir():
                (DOCS / "figures").mkdir(exist_ok=True)
                shutil.copy(RESULTS / config / "figures" / f"{figure}.png", DOCS / "figures" / f"{config}-{figure}.png")
    if "--pictures" in sys.argv:
        for picture in PICTURES:
            draw(*picture)


def draw(name: str, page: str, written: str) -> None:
    """Runs what the page shows above the picture. A palette makes the file a third as large."""
    sys.path.append(str(DOCS.parent / "tests"))
    from manual import run_examples

    with tempfile.TemporaryDirectory() as folder:
        example = Path(folder, page)
        example.write_text((DOCS / page).read_text("utf-8").partition(f"figures/{name}")[0], "utf-8")
        run_examples(example, Path(folder), PATH=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
        with Image.open(Path(folder, written)) as image:
            image.convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE).save(DOCS / "figures" / name, optimize=True)


def filled(block: re.Match[str]) -> str:
    opening, kind, arguments, closing = block.groups()
    if kind == "reference":
        return opening + reference() + closing
    configs = arguments.split()
    if missing := [config for config in configs if not (RESULTS / config).is_dir()]:
        print(f"There are no results of {missing[0]}, so what the manual says of it is left as it is.")
        return block[0]
    found = [verdict for config in configs for verdict in verdicts(Results(RESULTS / config))]
    return opening + rivals_table(found) + closing


def claims_table(found: list[Verdict]) -> str:
    rows = [[for_markdown(each.claim.says), finding(each), measured(each)] for each in found]
    return table(["Claim", "Verdict", "Measured"], rows)


def rivals_table(found: list[Verdict]) -> str:
    """Claims that read "... than RIVAL", with a column for each rival. The source's claims come first, ours after."""
    cells: dict[str, dict[str, str]] = {}
    ours = [each for each in found if each.claim.says.startswith("Ours") or " than " not in each.claim.says]
    for each in (each for each in found if each not in ours):
        claim, _, rival = each.claim.says.rpartition(" than ")
        cells.setdefault(claim, {})[rival] = f"{finding(each)}<br>{effect(each)}"
    rivals = list(dict.fromkeys(rival for row in cells.values() for rival in row))
    rows = [[for_markdown(claim), *(row.get(rival, "") for rival in rivals)] for claim, row in cells.items()]
    return table(["Claim", *(f"than {rival}" for rival in rivals)], rows) + ("\n" + claims_table(ours)) * bool(ours)


def finding(verdict: Verdict) -> str:
    word = f"**{verdict.finding.word}**" if verdict.finding is Finding.REFUTED else verdict.finding.word
    alike = sum(check.finding is verdict.finding for check in verdict.checks)
    return word + (f" in {alike} of {len(verdict.checks)}" if alike < len(verdict.checks) else "")


def measured(verdict: Verdict) -> str:
    return f"{metric_title(verdict.claim.metric)} {effect(verdict)}"


def effect(verdict: Verdict) -> str:
    """The least and the greatest value among its checks. The report has each, with its interval."""
    claim, values = verdict.claim, sorted(check.value for check in verdict.checks)
    unit = " dB" if in_decibels(claim.metric) else "×" if claim.than else ""

    def show(value: float) -> str:
        if not claim.than:
            return format_metric(claim.metric, value)
        return f"{decibels(value):+.1f}" if in_decibels(claim.metric) else f"{value:#.3g}".rstrip(".")

    return " to ".join(dict.fromkeys(map(show, (values[0], values[-1])))) + unit


def reference() -> str:
    parts = ["## Top-level keys\n", option_table([*options_of(Setup), *options_of(Extras)])]
    for name, kind in blocks().items():
        parts += [heading_of(name, kind), option_table(list(options_of(kind)))]
    for heading, kinds in families().items():
        parts += [f"## {heading}\n", *family_parts(kinds)]
    return "\n".join(part for part in parts if part)


def family_parts(kinds: dict[str, type[Options]]) -> Iterator[str]:
    """An option that several kinds share is described under the first of them."""
    first_with: dict[Option, str] = {}
    for name, kind in kinds.items():
        by_owner: dict[str, list[Option]] = {}
        for option in options_of(kind):
            by_owner.setdefault(first_with.setdefault(option, name), []).append(option)
        yield heading_of(name, kind)
        yield option_table(by_owner.pop(name, []))
        yield "".join(
            f"As for [`{owner}`](#{owner}): {', '.join(f'`{option.name}`' for option in options)}.\n"
            for owner, options in by_owner.items()
        )


def heading_of(name: str, kind: type[Options]) -> str:
    return f"### `{name}`\n\n{for_markdown(summary_of(kind))}\n"


def option_table(options: list[Option]) -> str:
    rows = [
        [f"`{name}`", f"`{default}`" if default not in ("", "required") else default, description.replace("|", r"\|")]
        for name, default, description in options
    ]
    return table(["Key", "Default", "Meaning"], rows) if rows else ""


def table(header: list[str], rows: list[list[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *rows])


if __name__ == "__main__":
    main()
