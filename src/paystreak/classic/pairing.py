"""The TWU of the pairs within a group of items, from their occurrences, one row at a time.

Row r pairs member r with the members before it.
"""

from paystreak.classic.occurrences import Index, word_worth
from paystreak.compiled.kernel import step
from paystreak.compiled.records import Int32, Record, Vector


class Member(Record):
    twu: int  # With the current row's member. Whoever reads it sets it back to 0.
    item: Int32
    known_in: Int32  # The last row whose pair with this member needed no weighing.
    negative: bool


class Link(Record):
    """One entry of a member's TID list, chained to earlier members' entries for that TID."""

    previous: Int32  # Below 0 for none.
    member: Int32


class Group(Record):
    index: Index
    worths: Vector[int]  # By slot.
    members: Vector[Member]
    row: int
    weighed: Vector[Int32]  # The members that have a `twu`.

    links: Vector[Link]
    base: int  # The links of all earlier groups, counted so that `heads` needs no clearing.
    heads: Vector[int]  # By slot: its latest link, counted from 1 over all groups.
    shared: Vector[int]  # The places in the row's TID list whose TID an earlier member has.


@step
def disband(group: Group) -> None:
    group.members.resize(0)
    group.row = 0
    group.base += len(group.links)
    group.links.resize(0)


@step
def is_wanted(group: Group, member: Member) -> bool:
    """Whether this member's pair with the current row's is neither known nor all-negative."""
    all_negative = member.negative and group.members[group.row].negative
    return member.known_in != group.row and not all_negative


@step
def weigh_row(group: Group) -> None:
    """Give a `twu` to at least the wanted members that share some worth with the row's."""
    group.weighed.resize(0)
    if group.index.as_bits:
        _and_vectors(group)
    else:
        _meet_lists(group)


@step
def _and_vectors(group: Group) -> None:
    bits, words = group.index.bits, group.index.words
    own = group.members[group.row].item * words
    for place in range(group.row):
        member = group.members[place]
        if is_wanted(group, member):
            other, twu = member.item * words, 0
            for word in range(words):
                twu += word_worth(bits[own + word] & bits[other + word], word, group.worths)
            member.twu = twu
            group.weighed.append(place)
    group.index.work += group.row + len(group.weighed) * words


@step
def _meet_lists(group: Group) -> None:
    """Intersect one list with all the earlier ones at once, so that each list is read once."""
    index, links, shared = group.index, group.links, group.shared
    span, tids = index.tids.spans[group.members[group.row].item], index.tids.cells
    start, size, first_link = span.start, span.end - span.start, len(links)
    row, base, mask, found = group.row, group.base, index.mask, 0
    group.heads.pad(mask + 1)
    links.resize(first_link + size)
    shared.resize(size)
    for place in range(size):
        slot, link = tids[start + place] & mask, links[first_link + place]
        previous = max(group.heads[slot] - base, 0) - 1
        link.previous, link.member = previous, row
        group.heads[slot] = base + first_link + place + 1
        shared[found] = place
        found += previous >= 0
    work = size
    for hit in range(found):
        worth = group.worths[tids[start + shared[hit]] & mask]
        previous = links[first_link + shared[hit]].previous if worth > 0 else -1
        while previous >= 0:
            link = links[previous]
            if group.members[link.member].twu == 0:
                group.weighed.append(link.member)
            group.members[link.member].twu += worth
            previous = link.previous
            work += 2
    index.work += work
