"""Model folders and their configs: reading them, and bringing them in line with C++."""
