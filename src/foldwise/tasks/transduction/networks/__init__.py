"""The code that needs PyTorch. Importing any of it without the extra says how to install that."""

from foldwise.core.extras import extra

with extra("sequences"):
    import torch  # noqa: F401
