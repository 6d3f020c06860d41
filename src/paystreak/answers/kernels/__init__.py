"""The compiled loops that put sets in order and turn them into text."""
