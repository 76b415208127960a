"""`dev check`: holds a pipeline against itself, to find the bugs that serving brings out."""
