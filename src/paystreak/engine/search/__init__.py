"""The one search for high-utility itemsets. Losses, weights, sizes, rarity and `top` are inputs.

It builds on these papers:

- Liu, Liao and Choudhary, Two-Phase (2005), for the transaction-weighted utility (TWU).
- Liu and Qu, HUI-Miner (2012), for the remaining utility of a transaction.
- Zida, Fournier-Viger, Lin, Wu and Tseng, EFIM (2015), for projected databases, the merging of
  equal transactions, and the local and subtree utilities.
- Liu, Wang and Fung, d2HUP (2012), for listing the subsets of a single transaction directly.
- Lin, Fournier-Viger and Gan, FHN (2016), for bounds that count only the positive values.
- Wu, Shie, Yu and Tseng, TKU (2012), for raising the threshold to find the top k.
- Uno, Kiyomi and Arimura, LCM (2004), for closed sets by prefix-preserving closure.

It departs from EFIM in three ways. Every set orders its own extensions, where EFIM has one order.
An item may gain on one line and lose on another. A limit on size tightens every bound, since only
the best few of the remaining values can then count.

Rankings, correlation and levels are inputs too, and `sifting` has their bounds.

A *basket* is a transaction, a *line* is one item of it with its value, and a *class* is all the
sets whose first item is the same.
"""
