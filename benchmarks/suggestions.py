"""Suggestions on a holdout in time, beside plain confidence and the models of `implicit`.

Each method learns from 182 days. One item is hidden from each basket of two or more in the next 28,
and a hit is that item among five offers. Settings, ours and the peers', are chosen on the period
that starts on day 0. The figures are for the one that starts on day 154, whose test days come after
all of the first. It needs SciPy and `implicit`.
"""

import time
from itertools import pairwise, product
from statistics import median
from typing import NamedTuple

import numpy as np

import paystreak as ps
from benchmarks import shops
from benchmarks.measuring import Table
from benchmarks.peers import arguments

CHOOSING, REPORTING = 0, 154
OFFERS = 5


class Trial(NamedTuple):
    shown: np.ndarray
    hidden: int
    customer: str | None


class Holdout:
    """The baskets to learn from, also as a matrix of 0 and 1, and the trials that follow them."""

    def __init__(self, orders, first):
        from scipy.sparse import csr_matrix

        self.past, later = shops.days(orders, first, 182), shops.days(orders, first + 182, 28)
        ones, shape = np.ones(len(self.past.items), np.float32), (len(self.past), len(orders.names))
        self.matrix = csr_matrix((ones, self.past.items, self.past.starts), shape, copy=True)
        random, self.trials = np.random.default_rng(0), []
        for (start, end), customer in zip(pairwise(later.starts), later.customers, strict=True):
            if end - start > 1:
                items = random.permutation(later.items[start:end])
                self.trials.append(Trial(items[1:], items[0], customer))

    def hit_rate(self, offer):
        return 100 * float(np.mean([trial.hidden in offer(trial) for trial in self.trials]))

    def row(self, items):
        from scipy.sparse import csr_matrix

        ones = np.ones(len(items), np.float32)
        return csr_matrix((ones, np.unique(items), [0, len(items)]), (1, self.matrix.shape[1]))


def best(scores, shown):
    scores[shown] = -np.inf
    return np.argpartition(-scores, OFFERS)[:OFFERS]


def plain_confidence(holdout):
    """The best confidence from any item of the basket."""
    together = (holdout.matrix.T @ holdout.matrix).tocsr()
    confidences = together.multiply(1 / np.maximum(together.diagonal(), 1)[:, None]).tocsr()

    def offer(trial):
        rows, scores = confidences[trial.shown], np.zeros(together.shape[1])
        np.maximum.at(scores, rows.indices, rows.data)
        return best(scores, trial.shown)

    return offer


def neighbours(holdout, kind, count):
    from implicit import nearest_neighbours

    model = getattr(nearest_neighbours, f"{kind}Recommender")(K=count)
    model.fit(holdout.matrix.astype(float), show_progress=False)
    return lambda trial: best(np.ravel(model.similarity[trial.shown].sum(axis=0)), trial.shown)


def als(holdout, factors, alpha):
    from implicit.als import AlternatingLeastSquares

    model = AlternatingLeastSquares(factors, alpha=alpha, iterations=10, random_state=0)
    model.fit(holdout.matrix, show_progress=False)
    return lambda trial: best(
        model.item_factors @ model.recalculate_user(0, holdout.row(trial.shown)), trial.shown
    )


PEERS = {
    "Item neighbours": (neighbours, list(product(["Cosine", "TFIDF", "BM25"], [20, 200]))),
    "ALS": (als, list(product([32, 128], [2.0, 10.0]))),
}


def ours(holdout, seconds, *, with_customers):
    """By a live `Miner`. The time of each suggestion is added to `seconds`."""
    miner, names = ps.Miner(window="all"), holdout.past.names
    miner.extend(holdout.past)
    codes = {name: code for code, name in enumerate(names)}

    def offer(trial):
        items, customer = [names[code] for code in trial.shown], trial.customer
        start = time.perf_counter()
        offers = miner.suggest(items, top=OFFERS, customer=customer if with_customers else None)
        seconds.append(time.perf_counter() - start)
        return [codes[row.item] for row in offers]

    return offer


def main():
    data = arguments(__doc__).parse_args().data
    for shop, orders in [
        ("Online Retail", shops.online_retail(data, goods_only=True)),
        ("Journey", shops.journey(data)),
    ]:
        choosing, holdout = Holdout(orders, CHOOSING), Holdout(orders, REPORTING)
        title = f"{shop}, {len(holdout.trials):,} baskets"
        table = Table(title, "Method", "Hits, %", "× confidence", "Median, ms", "Slowest 1%, ms")
        plain = holdout.hit_rate(plain_confidence(holdout))
        table.add("Plain confidence", plain, 1.0, None, None)
        for name, (model, settings) in PEERS.items():
            chosen = max(settings, key=lambda own: choosing.hit_rate(model(choosing, *own)))
            rate = holdout.hit_rate(model(holdout, *chosen))
            table.add(f"{name}: {chosen[0]}, {chosen[1]:g}", rate, rate / plain, None, None)
        for name, with_customers in [("Paystreak", False), ("With customers", True)]:
            seconds = []
            rate = holdout.hit_rate(ours(holdout, seconds, with_customers=with_customers))
            slowest = float(np.percentile(seconds, 99))
            table.add(name, rate, rate / plain, 1000 * median(seconds), 1000 * slowest)


if __name__ == "__main__":
    main()
