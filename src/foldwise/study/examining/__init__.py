"""What limits the winner, how far to trust it, and the margins of its predictions."""
