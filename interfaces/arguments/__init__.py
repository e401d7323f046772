"""Inputs that several nodes share, so that each is described once."""
