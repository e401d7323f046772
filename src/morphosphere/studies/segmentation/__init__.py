"""Label maps and labelled scans, as files."""
