"""The HTML page, from finished results."""
