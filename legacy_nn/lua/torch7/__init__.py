"""Lua's `torch` package, over plain `torch.Tensor`s."""
