"""The packages that `require` gives: `NAME.lua`, or `NAME.py` with a `load(runtime)`."""
