"""The one error that bad input raises."""


class InputError(ValueError):
    """The input or an option is not valid. The message gives the place, cause and remedy."""
