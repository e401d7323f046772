"""Diffusion scans and images as files, and their way to a shared template."""
