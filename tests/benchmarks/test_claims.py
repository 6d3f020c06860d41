from benchmarks.papers.claims import verdicts
from benchmarks.papers.experiments import BIT, BIT_NIP, TID, TID_NIP, Cost, Experiment


def held(plain, nip):
    """Whether the NIP forms count as faster, given the seconds at two thresholds."""
    times = {BIT: plain, TID: plain, BIT_NIP: nip, TID_NIP: nip}
    costs = {line: [each and Cost(each, 1, 1, ()) for each in own] for line, own in times.items()}
    experiment = Experiment("losses", "", "", list(costs), {"1%": None, "2%": None}, costs)
    [verdict] = {verdict.held for verdict in verdicts([experiment])}
    return verdict


def test_a_claim_must_hold_clearly_and_at_every_setting():
    assert held([2.0, 1.0], [1.0, 0.9])
    assert not held([2.0, 1.0], [1.0, 0.99])
    assert not held([2.0, 1.0], [3.0, 0.1])


def test_a_run_that_did_not_finish_beats_none():
    assert held([None, 1.0], [9.0, 0.5])
    assert not held([9.0, 1.0], [None, 0.5])
    assert not held([None, 1.0], [None, 0.5])
