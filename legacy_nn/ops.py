"""The original CUDA sources' operations as functions that work under autograd, on any device."""

__all__: list[str] = []
