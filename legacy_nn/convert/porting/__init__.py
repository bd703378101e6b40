"""Fills someone's own PyTorch port with a legacy model's weights."""
