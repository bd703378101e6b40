"""From a saved model to its results: on one input, on a folder of pictures, or as text."""
