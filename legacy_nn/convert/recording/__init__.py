"""Turns a layer that runs in Lua into the source of a torch.nn.Module, by recording its calls of PyTorch.

`recorder` follows one run, `statements` writes it as lines, `loops` and `formulas` free those of the input's sizes,
and `cases` repeats this for each mode and kind of input, with `checks` as the judge. `classes` writes the result.
"""
