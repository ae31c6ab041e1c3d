"""The README's table of speed-ups, copied from the generated tables."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
GENERATED = ROOT / "docs" / "_generated"

#: The rows to copy from each file's summary, with the README's words for them.
_ROWS = {
    "survey.txt": {"all": "**100 random problems**, over six losses"},
    "comparison.txt": {
        "lasso": "Lasso, six standard shapes",
        "text": "Lasso, 20 Newsgroups",
        "large-support": "large supports, and 20 classes",
        "logistic": "logistic",
        "ridge": "ridge and nearly ridge, against `cv.glmnet`",
        "elastic-net": "elastic net, both parameters, against `ElasticNetCV` with seven ratios",
    },
    "small.txt": {
        "small-fit": "seven small real data sets, Lasso and logistic",
        "small-path": "`path` on those, against `cv.glmnet`",
    },
    "risk.txt": {
        "cox": "Cox",
        "families": "Gamma, Tweedie and negative binomial",
        "quantile": "quantile, against a grid of linear programs",
    },
    "variants.txt": {
        "relaxed": "relaxed Lasso, against `cv.glmnet`",
        "mcp": "MCP, both parameters, against a grid of one",
        "scad": "SCAD, the same",
        "sparse-group": "sparse-group Lasso, the same",
    },
}


def format_table() -> str:
    """The table, as Markdown."""
    lines = ["| workloads | geometric mean | least | at equal quality |", "|---|--:|--:|--:|"]
    for name, titles in _ROWS.items():
        summary = (GENERATED / name).read_text("utf-8").split("\n\n")[0]
        figures = dict(re.findall(r"^\| (.+?) (\|.*)$", summary, re.M))
        lines += [f"| {title} {figures[row]}" for row, title in titles.items()]
    return "\n".join(lines)


def update() -> None:
    """Rewrite the table in the README."""
    path = ROOT / "README.md"
    path.write_text(
        re.sub(r"^\| workloads \|.*(\n\|.*)*", format_table(), path.read_text("utf-8"), flags=re.M), "utf-8"
    )
