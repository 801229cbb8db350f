"""What a table's cells suggest: each column's role, how rows are related, and leaks."""
