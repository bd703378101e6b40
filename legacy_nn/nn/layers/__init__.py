"""The layers of torch/nn that slide no window, one file for each family."""
