"""Correlated, average-utility and cross-level sets beside SPMF, from file to file and warm."""

from pathlib import Path
from tempfile import TemporaryDirectory

import paystreak as ps
from benchmarks import shops
from benchmarks.measuring import Table, best_of, best_run, mean, ratio
from benchmarks.peers import Spmf, arguments, say_missing

# By family: SPMF's algorithms, our keywords for its parameters, and the cases. The first two of
# each have reference answers, and the others were not looked at while the search was written.
FAMILIES = {
    "Bond": (
        ["FCHM_bond"],
        ["min_utility", "min_bond"],
        [
            ("ecommerce", 300_000, 0.2),
            ("mushroom", 100_000, 0.3),
            ("chess", 450_000, 0.6),
            ("foodmart", 2_000, 0.02),
        ],
    ),
    "All-confidence": (
        ["FCHM_allconfidence"],
        ["min_utility", "min_all_confidence"],
        [
            ("ecommerce", 500_000, 0.3),
            ("chess", 400_000, 0.65),
            ("mushroom", 80_000, 0.4),
            ("t10i4", 8_000, 0.3),
        ],
    ),
    "Cross-level": (
        ["FEACP"],
        ["min_utility", "taxonomy"],
        [
            ("liquor", threshold, "liquor_taxonomy.txt")
            for threshold in (1_000_000, 100_000, 300_000, 30_000)
        ],
    ),
    "Average": (
        ["HAUIM-GMU", "HAUI-Miner", "EHAUPM"],
        ["min_average"],
        [("foodmart", 1_000), ("mushroom", 80_000), ("retail", 30_000), ("ecommerce", 200_000)],
    ),
}


def sets_in(path):
    return {frozenset(line.partition("#")[0].split()) for line in path.read_text().splitlines()}


def compare(source, keywords, algorithms, spmf, folder):
    """Our sets and seconds, then those of SPMF's fastest algorithm that finds the same sets."""
    ours, theirs = folder / "ours.spmf", folder / "theirs.spmf"
    seconds, _ = best_run(lambda: ps.mine(source, **keywords).write(ours))
    found, right = sets_in(ours), []
    for algorithm in algorithms if spmf else ():
        patience = min([30, *(1 + 3 * seconds for seconds, _ in right)])
        # SPMF looks for a taxonomy beside the data.
        limits = (getattr(own, "name", own) for own in keywords.values())
        peer = spmf.best([algorithm], source, theirs, *limits, patience=patience)
        right += [peer] * bool(peer[0] and sets_in(theirs) == found)
        spmf.close()
    return len(found), seconds, *min(right, default=(None, None))


def journey_levels(data):
    """Seconds for the top 100 of sizes 2 to 3 over four levels, in 28 days and in the year."""
    orders = ps.read(
        data / "orders" / "journey_transactions.parquet",
        products=data / "orders" / "journey_products.parquet",
        level=["product_type", "product_category", "department"],
    )
    for own in (shops.days(orders, 150, 28), orders):
        yield best_of(lambda own=own: ps.mine(own, top=100, min_size=2, max_size=3), runs=2)[0]


def main():
    parser = arguments(__doc__)
    parser.add_argument("--families", nargs="+", choices=FAMILIES, default=list(FAMILIES))
    options = parser.parse_args()
    say_missing(options, "spmf")
    spmf, data = options.spmf and Spmf(options.spmf), options.data / "spmf"
    columns = "Data", "Limits", "Sets", "Ours, s", "SPMF, s", "Its algorithm", "× SPMF"
    for family in options.families:
        algorithms, names, cases = FAMILIES[family]
        table = Table(family, *columns)
        for name, *limits in cases:
            values = [data / own if isinstance(own, str) else own for own in limits]
            with TemporaryDirectory() as folder:
                keywords = dict(zip(names, values, strict=True))
                row = compare(data / f"{name}.txt", keywords, algorithms, spmf, Path(folder))
            shown = " and ".join(f"{own:,}" for own in limits if not isinstance(own, str))
            table.add(name, shown, *row, ratio(row[2], row[1]))
        table.add("Geometric mean", *[None] * 5, mean(table.column("× SPMF")))
    Table("Journey's four levels", "28 days, s", "The year, s").add(*journey_levels(options.data))


if __name__ == "__main__":
    main()
