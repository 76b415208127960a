"""No extra brings pandas, and where it is installed pyarrow spends seconds on importing it."""

raise ImportError
