"""Submit a study to Slurm, and find out what became of its jobs."""
