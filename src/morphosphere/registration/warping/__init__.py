"""Diffeomorphic registration: of two images, and of a cohort to its own average."""
