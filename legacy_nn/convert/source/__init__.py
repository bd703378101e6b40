"""Prints a recipe as Python source."""
