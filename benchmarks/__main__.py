"""Times Paystreak beside its peers in one run, and checks that the answers agree."""

from benchmarks import limits, peers, search, streams

options = peers.arguments(__doc__).parse_args()
for benchmark in (search, streams, limits):
    benchmark.main(options)
