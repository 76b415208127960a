"""Build trees, and building. Standard library only: this runs before anything is installed."""
