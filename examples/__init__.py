"""Answers and files that make a working project. See docs/examples.md."""
