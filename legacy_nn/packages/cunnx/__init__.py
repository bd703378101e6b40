"""nicholas-leonard/cunnx: conditional computation."""
