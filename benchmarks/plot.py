"""Draws the README's plot from the tables of docs/benchmarks.md."""

from pathlib import Path

import matplotlib.pyplot as plt

DOCS = Path(__file__).parents[1] / "docs"
PANELS = {
    "The standard searches": "One search, file to file",
    "After every basket": "An exact answer after every basket",
}


def ratios(page, heading):
    """By data set, the column "× SPMF" of the table under a heading."""
    section = page.split(f"### {heading}\n")[1].split("\n#")[0]
    header, _, *rows = (line.split(" | ") for line in section.splitlines() if line.startswith("|"))
    column = header.index("× SPMF")
    return {row[0][2:]: float(row[column].replace(",", "")) for row in rows if row[1].strip()}


def main():
    page = (DOCS / "benchmarks.md").read_text(encoding="utf-8")
    figure, panels = plt.subplots(1, 2, figsize=(10, 3.2), layout="constrained")
    for axes, (heading, title) in zip(panels, PANELS.items(), strict=True):
        found = ratios(page, heading)
        bars = axes.barh(list(found), list(found.values()), color="#2a7f62", log=True)
        axes.bar_label(bars, [f"{ratio:,.0f}×" for ratio in found.values()], padding=3)
        axes.set(title=title, xlabel="times the speed of SPMF", xlim=(1, 4 * max(found.values())))
        axes.invert_yaxis()
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(DOCS / "speed.png", dpi=100)


if __name__ == "__main__":
    main()
