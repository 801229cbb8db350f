"""Label spreading: a few labels flow to the unlabelled rows around them."""
