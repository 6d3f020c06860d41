"""Plots and tables of the experiments."""

from math import nan

import matplotlib as mpl
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from benchmarks.measuring import Table, cell
from benchmarks.papers.experiments import BIT, BIT_NIP, HTWRUI, MAIN, THUI, TID, TID_NIP

_PANELS = {"seconds": "Seconds", "megabytes": "Peak MB", "candidates": "Candidates per answer"}
_STYLES = {
    TID: "C0o-",
    TID_NIP: "C9s--",
    BIT: "C1x-",
    BIT_NIP: "C8+--",
    THUI: "C3^-",
    HTWRUI: "C4o-",
    MAIN: "C2D-",
}


def plot(experiment, path):
    figure = Figure(figsize=(10, 3.2), layout="constrained")
    labels = list(experiment.settings)
    for axes, (what, title) in zip(figure.subplots(1, 3), _PANELS.items(), strict=True):
        for line, costs in experiment.costs.items():
            figures = [(cost and getattr(cost, what)) or nan for cost in costs]
            axes.plot(range(len(labels)), figures, _STYLES[line], label=line, fillstyle="none")
        axes.set(title=title, xlabel=experiment.axis)
        axes.set_xticks(range(len(labels)), labels)
        _scale(axes)
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(axis="y", alpha=0.3)
    handles, lines = figure.axes[0].get_legend_handles_labels()
    figure.legend(handles, lines, loc="outside upper center", ncols=len(lines), frameon=False)
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": experiment.name}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})


def _scale(axes):
    """Logarithmic where the figures lie far apart, and otherwise from 0."""
    least, most = axes.dataLim.intervaly
    if most > 10 * least > 0:
        axes.set_yscale("log")
        axes.yaxis.set_major_locator(LogLocator(subs=(1,) if most > 1000 * least else (1, 3)))
        axes.yaxis.set_minor_formatter(NullFormatter())
    else:
        axes.set_ylim(0, 1.1 * max(most, 0) or 1)
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: cell(float(value))))


def show_costs(experiment, picture):
    counted = [line for line in experiment.lines if line in (THUI, HTWRUI, TID, TID_NIP)]
    table = Table(
        experiment.title,
        experiment.axis.capitalize(),
        *(f"{line}, s (MB)" for line in experiment.lines),
        *(f"{line} candidates" for line in counted),
        "Sets",
    )
    for place, label in enumerate(experiment.settings):
        costs = {line: own[place] for line, own in experiment.costs.items()}
        answers = next((cost.answers for cost in costs.values() if cost), ())
        table.add(
            label,
            *(
                f"{cell(cost.seconds)} ({cell(cost.megabytes)})" if cost else "did not finish"
                for cost in costs.values()
            ),
            *(costs[line] and costs[line].candidates for line in counted),
            round(sum(count for count, _ in answers) / len(answers)) if answers else None,
        )
    print(f"\n![{experiment.title}: time, memory and candidates]({picture})")


def show_verdicts(title, verdicts):
    print(f"\n### {title}\n\n| Claim | Rule | Found | Held |\n|---|---|---|---|")
    for claim, rule, found, held in verdicts:
        print(f"| {claim} | {rule} | {found} | {'**yes**' if held else 'no'} |")
