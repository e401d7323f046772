"""From tables of scans and covariates to the people and the design of one model."""
