"""Learning operators from data, ranking them, and checking them."""
