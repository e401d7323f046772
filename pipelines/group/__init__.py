"""The group level: who enters a model, what it is called, and its run."""
