"""From a file or frame to numbers: reading, column roles, and how the rows are related."""
