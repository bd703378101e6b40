"""Connection tables for SpatialConvolutionMap: a row for each link, with its input and output plane from 1."""

import torch
from torch import Tensor

__all__ = ["full", "oneToOne", "random"]


def _table(inputs: Tensor, outputs: Tensor) -> Tensor:
    return (torch.stack([inputs, outputs], 1) + 1).to(torch.get_default_dtype())


def full(nin: int, nout: int) -> Tensor:
    """Links each of `nin` input planes to each of `nout` output planes."""
    return _table(torch.arange(nin).repeat(nout), torch.arange(nout).repeat_interleave(nin))


def oneToOne(nfeat: int) -> Tensor:
    """Links each of `nfeat` planes to the output plane of the same number."""
    return _table(torch.arange(nfeat), torch.arange(nfeat))


def random(nin: int, nout: int, nto: int) -> Tensor:
    """Links each of `nout` output planes to `nto` of `nin` input planes, dealt from one shuffle after another."""
    if not 1 <= nto <= nin:
        raise ValueError(f"cannot choose {nto} of {nin} input planes")
    hands = nin // nto
    shuffles = [torch.randperm(nin)[: hands * nto] for _ in range(0, nout, hands)]
    return _table(torch.cat(shuffles)[: nout * nto], torch.arange(nout).repeat_interleave(nto))
