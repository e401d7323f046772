"""A dataset as BIDS lays it out: names, scans, covariates and exclusions."""
