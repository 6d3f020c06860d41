"""Answers as pictures: the report page, and plots for notebooks."""
