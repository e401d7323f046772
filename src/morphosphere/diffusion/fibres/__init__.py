"""Fibre ODFs and tissue densities, as non-negative mixtures of measured responses."""
