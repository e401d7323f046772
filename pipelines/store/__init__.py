"""The output folder: what is published there, and whether it is up to date."""
