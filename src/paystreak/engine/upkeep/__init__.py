"""Keeping an answer exact as the window slides, with the one search for repairs."""
