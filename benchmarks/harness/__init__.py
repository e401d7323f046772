"""Declare a benchmark, measure it in fresh processes, and print the table."""
