"""Repeat the papers' experiments, and put the plots, figures and verdicts in experiments.md."""

import argparse
import io
import platform
import sys
from contextlib import redirect_stdout
from pathlib import Path

from benchmarks.papers.claims import verdicts
from benchmarks.papers.experiments import LENGTH, foodmart_experiment, quest_experiments, warm_up
from benchmarks.papers.showing import plot, show_costs, show_verdicts
from benchmarks.papers.targets import speed_targets
from paystreak.model.query import cores

DOCS = Path(__file__).parents[2] / "docs"
MEASURED = "<!-- python -m benchmarks.papers writes all that follows. -->"


def parse(words):
    parser = argparse.ArgumentParser("python -m benchmarks.papers", description=__doc__)
    parser.add_argument("--foodmart", type=Path, help="SPMF's foodmart_timestamp.txt")
    parser.add_argument("--cap", type=float, default=25, help="seconds after which a run stops")
    parser.add_argument("--baskets", type=int, default=LENGTH, help="per stream; 40000 for a trial")
    parser.add_argument("--output", type=Path, default=DOCS, help="folder for the page and plots")
    return parser.parse_args(words)


def main(words=None):
    options = parse(words)
    experiments = quest_experiments(options.baskets)
    if options.foodmart:
        experiments.append(foodmart_experiment(options.foodmart))
    warm_up()
    (options.output / "experiments").mkdir(parents=True, exist_ok=True)
    for experiment in experiments:
        print(experiment.title, file=sys.stderr)
        experiment.run(options.cap)
        plot(experiment, options.output / picture_of(experiment))
    targets = list(speed_targets(options.baskets))
    with redirect_stdout(io.StringIO()) as results:
        show_results(experiments, targets, options)
    print(results.getvalue())
    method = (DOCS / "experiments.md").read_text("utf-8").partition(MEASURED)[0]
    page = f"{method}{MEASURED}\n\n{results.getvalue()}"
    (options.output / "experiments.md").write_text(page, "utf-8")


def picture_of(experiment):
    return f"experiments/{experiment.name}.svg"


def show_results(experiments, targets, options):
    judged = verdicts(experiments)
    print("## Results\n")
    print(
        f"Measured on {platform.system()} {platform.machine()} with {cores()} cores and Python"
        f" {platform.python_version()}, with a cap of {options.cap:g} s a run."
    )
    if options.baskets != LENGTH:
        print(f"The generated streams had {options.baskets:,} baskets, not {LENGTH:,}.")
    if not options.foodmart:
        print("HTWRUI was not run, as `--foodmart` was not given.")
    for experiment in experiments:
        show_costs(experiment, picture_of(experiment))
    show_verdicts("The paper's claims, on these implementations", judged)
    show_verdicts("Paystreak's own targets", targets)


if __name__ == "__main__":
    main()
