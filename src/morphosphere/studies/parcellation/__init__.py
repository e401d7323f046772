"""Train a spherical U-Net on a cohort, store it, and give it the features of a surface."""
