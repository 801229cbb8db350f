"""Which rows train and which test: our splitters, the extra splits of nesting, and blocks of rows."""
