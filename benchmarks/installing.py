"""Each job's first run after `pip install`, against its second.

python -m benchmarks.installing DATA_DIR
"""

import sys
import tempfile
from pathlib import Path

from benchmarks import peers
from benchmarks.measuring import Table, run_command


def main(options):
    retail, spmf = options.data / "orders/online_retail.csv.gz", options.data / "spmf"
    jobs = {
        "`demo`": ["demo"],
        "`mine` on foodmart": ["mine", spmf / "foodmart.txt", "--top", 20],
        "`bundles` on Online Retail": ["bundles", retail, "--measures", "all"],
        "`suggest` on it": ["suggest", retail, "--items", "22423"],
        "`watch` of it, daily": ["watch", retail, "--window", "28d", "--every", "1d"],
        "`watch` of chess, after every basket": [
            "watch",
            spmf / "chess.txt",
            "--window",
            2000,
            "--every",
            1,
            "--min-utility",
            400_000,
            "--changes",
        ],
    }
    with tempfile.TemporaryDirectory() as folder:
        run_command(sys.executable, "-m", "venv", folder)
        install = run_command(
            Path(folder, "bin/pip"), "install", Path(__file__).parents[1], timeout=900
        )
        assert install.status == 0
        table = Table(
            f"After an install of {install.seconds:.0f} s", "Job", "First, s", "Second, s", "Ratio"
        )
        for what, words in jobs.items():
            first, second = (run_command(Path(folder, "bin/paystreak"), *words) for _ in range(2))
            assert first.status == 0
            table.add(what, first.seconds, second.seconds, first.seconds / second.seconds)


if __name__ == "__main__":
    main(peers.arguments(__doc__).parse_args())
