"""One search, from file to file in a warm process, beside the peers."""

import tempfile
from pathlib import Path
from typing import NamedTuple

import paystreak as ps
from benchmarks import peers
from benchmarks.measuring import PAYSTREAK, RUNS, Table, best_run, mean, ratio, run_command
from paystreak.model.query import cores
from paystreak.orders.writing import write_baskets

POSITIVE = ("EFIM", "D2HUP", "ULB-Miner", "HMiner")
DENSE = ("chess", "mushroom")


class Case(NamedTuple):
    name: str
    threshold: int
    known: tuple[int, int] | None = None
    """The published number of sets, and the sum of their utilities."""

    @property
    def has_losses(self):
        return "negative" in self.name

    @property
    def algorithms(self):
        """SPMF's, with a likely winner first, so that the slow ones can be cut short."""
        if self.has_losses:
            return ["FHN"]
        return POSITIVE if self.name in DENSE else (*POSITIVE[1:], POSITIVE[0])


STANDARD = [
    Case("chess", 400_000, (428_023, 186_875_425_251)),
    Case("mushroom", 100_000, (1_045_780, 145_908_825_720)),
    Case("foodmart", 3_000, (85_034, 361_751_700)),
    Case("ecommerce", 800_000, (416_752, 359_062_824_514)),
    Case("retail", 15_000, (11_613, 426_830_374)),
    Case("t10i4", 8_000, (100_279, 2_645_655_968)),
    Case("journey", 120_000, (543, 166_888_000)),
    Case("chess_negative", 140_000, (57, 8_400_635)),
    Case("mushroom_negative", 200_000, (4_369, 1_010_227_988)),
]
FRESH = [
    Case("chess", 480_000),
    Case("mushroom", 250_000),
    Case("ecommerce", 1_200_000),
    Case("retail", 60_000),
    Case("bms", 2_100_000),
    Case("T5I4", 123_000),
    Case("T10I6", 239_000),
    Case("T20I15", 1_500_000),
    Case("T30I20", 3_000_000),
]
TOP = [("chess", 10), ("chess", 10_000), ("mushroom", 1_000), ("retail", 100), ("t10i4", 10_000)]


def source_of(name, data, folder):
    """A file of the collection, or generated baskets, which are named as T10I6."""
    if not name.startswith("T"):
        return data / "spmf" / f"{name}.txt"
    path, (size, pattern) = folder / f"{name}.txt", name[1:].split("I")
    with path.open("wb") as stream:
        write_baskets(ps.generate(basket_size=int(size), pattern_size=int(pattern)), stream, "spmf")
    return path


def time_ours(source, output, **question):
    def job():
        output.unlink(missing_ok=True)
        ps.mine(ps.read(source), **question).write(output, "spmf")

    return best_run(job)[0], peers.answer_in(output)


def verdict(ours, theirs):
    return "same" if theirs == ours else f"differs, by {theirs.sets - ours.sets:+,} sets"


def compare(title, cases, options, folder):
    columns = ["Data", "Threshold", "Sets", "Ours, s", "SPMF, s", "Its algorithm", "Its answer"]
    columns += [
        "DPHIM, s",
        "With writing",
        "rusket, s",
        "× SPMF",
        "× fastest",
        "× fastest, writing",
    ]
    table, commands, differences = Table(title, *columns), [], []
    spmf, output = options.spmf and peers.Spmf(options.spmf), folder / "sets.txt"
    for case in cases:
        source = source_of(case.name, options.data, folder)
        threshold = case.threshold
        ours, answer = time_ours(source, output, min_utility=threshold)
        assert case.known in (None, answer[:2]), f"{case.name}: {answer} is not {case.known}"
        java = algorithm = agrees = own = whole = rust = None
        counts = {}
        if spmf:
            java, algorithm = spmf.best(case.algorithms, source, output, threshold)
            agrees = java and verdict(answer, peers.answer_in(output))
            commands.append((case, source, algorithm))
        if options.dphim and not case.has_losses:
            own, whole, counts["DPHIM"] = peers.dphim(
                options.dphim, source, output, threshold, cores()
            )
        if options.rusket and not case.has_losses:
            rust, counts["rusket"] = peers.rusket(options.rusket, source, threshold)
        differences += [
            f"{peer} found {sets:,} sets on {case.name}."
            for peer, sets in counts.items()
            if sets not in (None, answer.sets)
        ]
        fastest = [min(filter(None, [java, c, rust]), default=None) for c in (own, whole)]
        times = ours, java, algorithm, agrees, own, whole, rust
        table.add(
            case.name, threshold, answer.sets, *times, *(ratio(t, ours) for t in (java, *fastest))
        )
    for has_losses, title in ((False, "without losses"), (True, "with losses")):
        rows = [
            row
            for row, case in zip(table.rows, cases, strict=False)
            if case.has_losses == has_losses
        ]
        if rows:
            means = [mean(row[place] for row in rows) for place in (-3, -2, -1)]
            table.add(f"Geometric mean, {title}", *[None] * 9, *means)
    print("", *differences, sep="\n")
    if spmf:
        spmf.close()
    return commands


def compare_commands(commands, spmf, folder):
    columns = [
        "Data",
        "Ours, s",
        "SPMF, s",
        "× SPMF",
        "Ours, MB",
        "SPMF, MB",
        "Share of SPMF's memory",
    ]
    table, output = Table("Whole commands, without losses", *columns), folder / "sets.txt"
    for case, source, algorithm in commands:
        name, threshold = case.name, case.threshold
        if algorithm is None or case.has_losses:
            continue
        words = ["mine", source, "--min-utility", threshold, "--format", "spmf", "--output", output]
        ours = min(run_command(*PAYSTREAK, *words) for _ in range(RUNS))
        java = min(spmf.command(algorithm, source, output, threshold) for _ in range(RUNS))
        memory = ours.megabytes, java.megabytes, ours.megabytes / java.megabytes
        table.add(
            f"{name} {threshold}", ours.seconds, java.seconds, java.seconds / ours.seconds, *memory
        )
    table.add(
        "Geometric mean",
        None,
        None,
        mean(table.column("× SPMF")),
        None,
        None,
        mean(table.column(columns[-1])),
    )


def compare_top(options, folder):
    table = Table("Top k", "Data", "k", "Ours, s", "SPMF's THUI, s", "Its answer", "× SPMF")
    spmf, output = options.spmf and peers.Spmf(options.spmf), folder / "sets.txt"
    for name, top in TOP:
        source = source_of(name, options.data, folder)
        ours, answer = time_ours(source, output, top=top)
        java = spmf and spmf.best(["THUI"], source, output, top, patience=30)[0]
        agrees = java and verdict(answer, peers.answer_in(output))
        table.add(name, top, ours, java, agrees, ratio(java, ours))
    table.add("Geometric mean", *[None] * 4, mean(table.column("× SPMF")))
    if spmf:
        spmf.close()


def main(options):
    peers.say_missing(options, "spmf", "dphim", "rusket")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        commands = compare("The standard searches", STANDARD, options, folder)
        commands += compare("Other thresholds and generated data", FRESH, options, folder)
        compare_top(options, folder)
        if options.spmf:
            compare_commands(commands, peers.Spmf(options.spmf), folder)


if __name__ == "__main__":
    main(peers.arguments(__doc__).parse_args())
