"""Which candidates an effort allows, and the race among them."""
