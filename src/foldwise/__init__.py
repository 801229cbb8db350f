"""Which model, how well it will do on new data, and what to change.

`__init__.pyi` lists the public names. Each is imported when first used, so that the command line starts
without scikit-learn or Numba.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
