"""Each operation's checks, and its choice between our CUDA kernel and a twin in torch operations."""

from .extension import Status, status

__all__ = ["Status", "status"]
