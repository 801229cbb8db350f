"""What `fit_table` returns, and the files that it saves."""
