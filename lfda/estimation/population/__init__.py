"""A population: one mean curve, and subjects that depart from it at random."""
