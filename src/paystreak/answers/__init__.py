"""Answers as users see them: itemsets, reports, measures, files and the page."""
