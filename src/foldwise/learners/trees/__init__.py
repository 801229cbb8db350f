"""Decision trees with exact splits: one deep tree stands for every way of cutting it back."""
