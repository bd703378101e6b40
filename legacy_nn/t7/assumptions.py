"""The warning for what a file, or the Lua that goes with it, leaves open."""


class AssumptionWarning(UserWarning):
    """A file or its Lua does not show which package or release it is from, and the candidates compute differently."""
