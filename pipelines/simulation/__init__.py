"""Datasets of no real people, with planted effects, for the demo and the tutorials."""

from morphosphere.pipelines.simulation.cortex import planted_effect, simulate_cohort

__all__ = ["planted_effect", "simulate_cohort"]
