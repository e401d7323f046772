"""The BIDS app and the command line."""
