"""Loads and saves models, and finds and describes what a file holds."""
