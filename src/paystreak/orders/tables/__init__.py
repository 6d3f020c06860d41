"""From tables, as shops export them, to baskets. `lines.from_tables` takes these steps in turn.

1. `opening` finds the header of a file or a frame, and `unfolding` makes lines of a table that has
   a basket on each row.
2. `columns` gives each column its role, by the `names` in use and by what is known of `exports`.
3. `rows` loads those columns, `lookups` adds those of the order and product tables, and `runs`
   groups the rows into baskets. `overlaps` finds the orders that several tables hold. `cells`,
   `amounts` and `dates` read what is written in them.
4. `doubts` checks the roles against the data, `unsold` marks what was cancelled, and `worth` works
   out what the shop kept for each line.
5. `returns` sets returns against their sales, `filters` keeps the baskets that were asked for, and
   `grouping` gives items their categories.

`sales` drives the last two steps. `line_messages` puts a stream's order lines through all five.
"""
