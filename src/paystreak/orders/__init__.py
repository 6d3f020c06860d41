"""Orders in, baskets out: files, tables, messages and generated data."""
