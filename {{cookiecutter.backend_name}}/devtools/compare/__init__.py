"""Runs a data set through a model and a reference, and says how their answers differ."""
