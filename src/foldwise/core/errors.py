"""The errors that foldwise raises on purpose."""


class InputError(ValueError):
    """A problem with what the user gave us. The message names the cause and the way out."""


class MissingExtraError(ModuleNotFoundError):
    """A library that one of our extras installs is absent. The message names the extra."""


class DivergenceError(InputError):
    """Training ran away. The message gives the likely cause."""


class ParameterError(InputError, TypeError):
    """A setting that is invalid or unsupported. Like scikit-learn's, it is a ValueError and a TypeError."""
