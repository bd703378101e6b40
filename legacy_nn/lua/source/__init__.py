"""Finds classes in a repository's Lua, and runs only the statements that define them."""
