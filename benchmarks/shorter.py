"""Closed and maximal sets beside SPMF's EFIM-Closed and CHUI-MinerMax, from file to file."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import paystreak as ps
from benchmarks.measuring import Table, best_run, mean, ratio
from benchmarks.peers import Spmf, arguments, say_missing

CASES = {
    "chess": 500_000,
    "mushroom": 100_000,
    "foodmart": 3_000,
    "ecommerce": 800_000,
    "retail": 15_000,
    "t10i4": 8_000,
}
PEERS = {"closed": "EFIM-Closed", "maximal": "CHUI-MinerMax"}
TARGET = 10
_WORDS = {True: "yes", False: "NO", None: None}


def sets_in(path):
    """Each set of a file in SPMF's format, with its utility."""
    found = {}
    for line in path.read_text().splitlines():
        items, *fields = line.split("#")
        [utility] = [field.split()[1] for field in fields if field.startswith("UTIL")]
        found[frozenset(items.split())] = float(utility)
    return found


def compare(option, source, threshold, spmf, folder, patience):
    """Our sets and seconds, SPMF's seconds, and whether the two answers are the same."""
    ours, theirs = folder / "ours.spmf", folder / "theirs.spmf"
    seconds, _ = best_run(
        lambda: ps.mine(source, min_utility=threshold, **{option: True}).write(ours)
    )
    found = sets_in(ours)
    peer = spmf and spmf.best([PEERS[option]], source, theirs, threshold, patience=patience)[0]
    return len(found), seconds, peer, peer and found == sets_in(theirs)


def main():
    parser = arguments(__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--patience", type=float, default=60, help="seconds that SPMF may take")
    options = parser.parse_args()
    say_missing(options, "spmf")
    spmf, verdicts = options.spmf and Spmf(options.spmf), []
    for option, peer in PEERS.items():
        columns = "Data", "Threshold", "Sets", "Paystreak, s", f"{peer}, s", "Times as fast", "Same"
        table = Table(f"--{option}: the target is {TARGET} times", *columns)
        for name in options.cases:
            source = options.data / "spmf" / f"{name}.txt"
            with TemporaryDirectory() as folder:
                sets, ours, theirs, same = compare(
                    option, source, CASES[name], spmf, Path(folder), options.patience
                )
            peer_cells = theirs, ratio(theirs, ours)
            if spmf and theirs is None:
                peer_cells = f"no result in {options.patience:g}", None
            table.add(name, CASES[name], sets, ours, *peer_cells, _WORDS[same])
            verdicts.append(same)
        if overall := mean(table.column("Times as fast")):
            print(f"\nGeometric mean where SPMF finished: {overall:.1f} times.")
    if spmf:
        spmf.close()
    if False in verdicts:
        sys.exit("The answers differ.")


if __name__ == "__main__":
    main()
