"""Plans a conversion: turns a legacy model into a recipe, by the rules."""
