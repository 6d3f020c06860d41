"""The answer as a window slides, by the cheapest of three routes that all give the same one."""
