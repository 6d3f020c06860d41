"""Upkeep: keeping an answer exact as the window slides, with the one search for repairs.

Like the pre-large itemsets of Hong, Wang and Tao (2001), it keeps the sets within a margin below
the threshold, and searches again only when a set outside that margin could have crossed it. Here
the margin, the bound and the search belong to one class at a time.

`forest` holds the kept sets, and `moves` takes baskets through them. `judging` tests the limits
that need a set's baskets, and `ranking` picks the answer. `repair` has the slide loop, and
`keeping` sets it up. `lookahead` is another way through many small steps, for dense data.
"""
