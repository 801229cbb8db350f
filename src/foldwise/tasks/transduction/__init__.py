"""From one sequence to another, by networks. Only `networks` needs PyTorch, and it is imported on use."""
