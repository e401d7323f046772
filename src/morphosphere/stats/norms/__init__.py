"""Norms: what is usual at each place for a person's age, other variables and site."""
