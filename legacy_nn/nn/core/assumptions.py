"""The warning for what a file leaves open."""


class AssumptionWarning(UserWarning):
    """A file does not show which package or release a layer is from, and the candidates compute differently."""
