"""The layers of torch/nn for sequences, images and volumes, one file for each family."""
