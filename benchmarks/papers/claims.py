"""The paper's claims, each with the rule that decides it."""

from math import inf, isnan
from typing import NamedTuple

import numpy as np

from benchmarks.measuring import cell
from benchmarks.papers.experiments import BIT, BIT_NIP, THUI, TID, TID_NIP

FASTER, FAR_FASTER = 0.95, 0.5
PRINTED_OCCURRENCES = (480, 550, 750)


class Verdict(NamedTuple):
    claim: str
    rule: str
    found: str
    held: bool


def _figures(experiment, line, what="seconds"):
    """A run that did not finish counts as endless."""
    return [getattr(cost, what) if cost else inf for cost in experiment.costs[line]]


def _shown(figures):
    return ", ".join("?" if isnan(x) else "∞" if x == inf else cell(x) for x in figures)


def _faster(claim, experiment, lines, most=FASTER, where=slice(None)):
    """Whether the first line takes at most this share of the time of each of the others."""
    own, *others = (_figures(experiment, line)[where] for line in lines)
    ratios = [ours / min(theirs) for ours, *theirs in zip(own, *others, strict=True)]
    rival = lines[1] if len(others) == 1 else "the faster of the others"
    rule = f"{lines[0]} ÷ {rival} ≤ {most} at {', '.join(list(experiment.settings)[where])}"
    return Verdict(claim, rule, _shown(ratios), all(ratio <= most for ratio in ratios))


def _of_thresholds(experiment):
    yield _faster("On T10I6, MHUI-TID is the fastest of the three", experiment, [TID, BIT, THUI])
    yield _faster("Below 0.5%, MHUI-BIT beats THUI-Mine", experiment, [BIT, THUI], where=slice(2))
    above = slice(2, None)
    yield _faster("Above 0.5%, THUI-Mine beats MHUI-BIT", experiment, [THUI, BIT], where=above)


def _of_lengths(experiment):
    for lines in [TID, BIT], [BIT, THUI]:
        claim = f"On longer baskets, {lines[0]} is far faster than {lines[1]}"
        yield _faster(claim, experiment, lines, FAR_FASTER)
    costs = zip(experiment.settings, experiment.costs[THUI], strict=True)
    finished = [name for name, cost in costs if cost]
    found = "finishes " + (", ".join(finished) or "none")
    yield Verdict("THUI-Mine finishes only T15I10", "within the cap", found, finished == ["T15I10"])
    items = [next(setting.windows()).lines.items for setting in experiment.settings.values()]
    means = [len(own) / len(np.unique(own)) for own in items]
    yield Verdict(
        "An item is in 480, 550 and 750 of a window's baskets",
        "each mean within 25%",
        _shown(means),
        bool(np.allclose(means, PRINTED_OCCURRENCES, rtol=0.25)),
    )


def _of_partitions(experiment):
    yield _faster("On T5I4, MHUI-TID beats THUI-Mine", experiment, [TID, THUI])
    ours, theirs = (_figures(experiment, line, "megabytes") for line in (TID, THUI))
    yield Verdict(
        "MHUI-TID's memory is small and nearly flat",
        "at most 10 MB, and the most ≤ 1.5 times the least",
        f"{_shown(ours)} MB",
        max(ours) <= min(10, 1.5 * min(ours)),
    )
    yield Verdict(
        "THUI-Mine's memory climbs steeply as the threshold falls",
        "at 1% at least twice that at 6%",
        f"{_shown(theirs)} MB",
        theirs[0] / theirs[-1] >= 2,
    )


def _of_losses(experiment):
    for lines in [BIT_NIP, BIT], [TID_NIP, TID]:
        yield _faster(f"With losses, {lines[0]} beats {lines[1]}", experiment, lines)


def verdicts(experiments):
    judges = {
        "thresholds": _of_thresholds,
        "lengths": _of_lengths,
        "partitions": _of_partitions,
        "losses": _of_losses,
    }
    judged = (each for each in experiments if each.name in judges)
    return [verdict for each in judged for verdict in judges[each.name](each)]
