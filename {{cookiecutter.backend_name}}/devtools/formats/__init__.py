"""The files that hold inputs and outputs."""
