"""Checks a model: against a recording, and on an input made up for it."""
