"""What a group model consists of, for each analysis: the files it lists, its graph and products."""
