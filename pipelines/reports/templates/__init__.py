"""Page templates of the reports."""
