"""Whole models, timed beside the same models written by hand in PyTorch."""
