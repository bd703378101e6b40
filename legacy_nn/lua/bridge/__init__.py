"""Joins Lua to our modules: each sees the other's objects and classes as its own."""
