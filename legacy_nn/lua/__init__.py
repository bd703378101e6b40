"""Runs Lua source on PyTorch: a checkout's own layers, and whole scripts."""
