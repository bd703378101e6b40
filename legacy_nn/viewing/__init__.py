"""Shows a model: as a table of its layers, and as a drawing of how they are wired."""
