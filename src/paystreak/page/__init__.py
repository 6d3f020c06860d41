"""The page for a shop's owner, as one HTML file."""
