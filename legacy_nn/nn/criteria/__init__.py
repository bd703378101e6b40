"""The criteria of torch/nn, one file for each family."""
