"""The one error that bad input raises."""


class InputError(ValueError):
    """Input or options that have no meaning. The message gives the place, cause and remedy."""
