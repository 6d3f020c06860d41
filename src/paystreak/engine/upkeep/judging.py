"""The limits that a set's utility and count cannot decide, judged from its baskets.

Upkeep keeps every set that earns enough, and only those that pass here contend for the answer. A
set's customers, panes and closure change only with its own baskets, so it is judged again when one
of them moves. A judge stops at the first proof, which for a common set is a few baskets away.
"""

from __future__ import annotations

from paystreak.compiled.kernel import step
from paystreak.compiled.records import Int32, Record, Vector
from paystreak.engine.limits import NO_LIMIT, Limits
from paystreak.engine.search.database import Database
from paystreak.model.baskets import NO_CUSTOMER

_STRETCHES = 16


class HeldBaskets(Record):
    """What is known of the baskets in a forest's database, by their number from its first."""

    starts: Vector[int]  # Where its lines are in the database.
    ends: Vector[int]
    panes: Vector[Int32]
    customers: Vector[Int32]  # Only under `min_customers`.
    basket_of: Vector[Int32]  # By line, and only where there is a judge.


class Companion(Record):
    """An item beside the set that is being judged."""

    member: int  # The judge's stamp, if it is in the set.
    met: int  # The judge's stamp, if it is in the first of the set's baskets.
    baskets: int  # How many of those baskets it has been in, from the first on.
    earned: int


class Judge(Record):
    """The question, the set that is being judged, and scratch space."""

    database: Database
    held: HeldBaskets
    limits: Limits
    least_by_size: Vector[int]  # These three are empty unless their limit was asked for.
    least_by_commonest: Vector[int]
    least_by_union: Vector[int]

    members: Vector[Int32]  # Ranks. The last is that of the set's class.
    count: int
    companions: Vector[Companion]  # By rank.
    seen: Vector[int]  # By customer, pane or basket: the `stamp` at which it was last counted.
    stamp: int
    turn: int  # How far `next_holder` has come.
    found: int
    work: int


@step
def start_over(judge: Judge) -> None:
    """Mark the members, and go back to before the first of the set's baskets."""
    judge.stamp += 1
    judge.turn = judge.found = 0
    judge.companions.pad(len(judge.database.code_of))
    for place in range(len(judge.members)):
        judge.companions[judge.members[place]].member = judge.stamp


@step
def next_holder(judge: Judge) -> int:
    """The class's occurrence in another of the set's baskets, or -1 if there is no other.

    It takes turns among stretches of the window, so that a common set soon shows every pane.
    """
    database, root = judge.database, judge.members[len(judge.members) - 1]
    first, end = database.firsts[root], database.ends[root]
    while judge.found < judge.count:
        stretch, place = judge.turn % _STRETCHES, judge.turn // _STRETCHES
        index = first + stretch * ((end - first) // _STRETCHES + 1) + place
        judge.turn += 1
        if index >= end:
            continue
        occurrence, members = database.occurrences[index], 1
        for line in range(occurrence.start, occurrence.end):
            members += judge.companions[database.items[line]].member == judge.stamp
        judge.work += 2 + occurrence.end - occurrence.start
        if members == len(judge.members):
            judge.found += 1
            return index
    return -1


@step
def is_new(judge: Judge, group: int) -> bool:
    """Count a customer, a pane or a basket. Returns whether it had not been counted."""
    judge.seen.pad(group + 1)
    was_seen, judge.seen[group] = judge.seen[group] == judge.stamp, judge.stamp
    return not was_seen


@step
def count_groups(judge: Judge, groups: Vector[Int32], enough: int) -> int:
    """How many customers or panes the set's baskets have, up to `enough`."""
    start_over(judge)
    found = 0
    while found < enough:
        index = next_holder(judge)
        if index < 0:
            break
        group = groups[judge.held.basket_of[judge.database.occurrences[index].start - 1]]
        found += group != NO_CUSTOMER and is_new(judge, group)
    return found


@step
def is_closed(judge: Judge) -> bool:
    """Whether no other item is in all of the set's baskets, and no loss over them."""
    database, held, best = judge.database, judge.held, -1
    start_over(judge)
    while True:
        index = next_holder(judge)
        if index < 0:
            return best < 0
        occurrence, steady, best = database.occurrences[index], 0, -1
        for line in range(held.starts[held.basket_of[occurrence.start - 1]], occurrence.end):
            other = judge.companions[database.items[line]]
            if judge.found == 1 and other.member != judge.stamp:
                other.met, other.baskets, other.earned = judge.stamp, 0, 0
            if other.met == judge.stamp and other.baskets == judge.found - 1:
                other.baskets += 1
                other.earned += database.values[line]
                steady, best = steady + 1, max(best, other.earned)
        if steady == 0:
            return True


@step
def meets_by_its_baskets(judge: Judge) -> bool:
    """Whether the set has enough customers, is in the right number of panes, and is closed."""
    limits, held = judge.limits, judge.held
    if count_groups(judge, held.customers, limits.min_customers) < limits.min_customers:
        return False
    enough = limits.min_panes if limits.max_panes == NO_LIMIT else limits.max_panes + 1
    panes = count_groups(judge, held.panes, enough)
    return limits.min_panes <= panes <= limits.max_panes and (not limits.closed or is_closed(judge))


@step
def correlation_lead(judge: Judge) -> int:
    """At least how many baskets the set has to spare for its bond and all-confidence.

    If it lacks some, this is below 0, and it lacks at least that many. Either way a basket that
    comes or goes moves the true figure by 1 at most, so the verdict holds for about as many.
    """
    database, commonest, most_union = judge.database, 0, judge.count
    for place in range(len(judge.members)):
        count = database.ends[judge.members[place]] - database.firsts[judge.members[place]]
        commonest, most_union = max(commonest, count), most_union + count - judge.count
    lead = judge.count - judge.least_by_commonest[commonest]
    if lead < 0 or len(judge.least_by_union) == 0:
        return lead
    most_union = min(most_union, len(judge.least_by_union) - 1)
    if len(judge.members) > 2 and judge.count < judge.least_by_union[most_union]:
        most_union = count_union(judge)
    return min(lead, judge.count - judge.least_by_union[most_union])


@step
def count_union(judge: Judge) -> int:
    """How many baskets hold any of the members."""
    database, union = judge.database, 0
    judge.stamp += 1
    for place in range(len(judge.members)):
        first, end = database.firsts[judge.members[place]], database.ends[judge.members[place]]
        for index in range(first, end):
            union += is_new(judge, judge.held.basket_of[database.occurrences[index].start - 1])
        judge.work += end - first
    return union
