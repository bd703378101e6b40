"""Paints one picture in the style of another, by Gatys, Ecker and Bethge's method and Lua's L-BFGS."""

import argparse

import torch
import torch.nn.functional as F

import legacy_nn
from legacy_nn import image, optim

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model", help="a .t7 file with an nn.Sequential, such as loadcaffe's VGG-19")
parser.add_argument("content")
parser.add_argument("style")
parser.add_argument("output")
parser.add_argument("--content-layer", default="relu4_2")
parser.add_argument("--style-layers", nargs="+", default=["relu1_1", "relu2_1", "relu3_1", "relu4_1"])
parser.add_argument("--style-weight", type=float, default=10)
parser.add_argument("--preset", default="fast-neural-style", help="the default has Caffe's normalisation")
parser.add_argument("--size", type=int, default=256)
parser.add_argument("--steps", type=int, default=200)
options = parser.parse_args()

[model] = legacy_nn.find_models(legacy_nn.load(options.model)).values()
model.float().evaluate()
names = [options.content_layer, *options.style_layers]
places = [model.modules.index(model.layer(name)) for name in names]
del model.modules[max(places) + 1 :]
preset = image.preset(options.preset, options.size)


def statistics(features):
    """The content layer's output, and each style layer's Gram matrix."""
    planes = [each.flatten(2) for each in features[1:]]
    return [features[0], *(each @ each.mT / each.shape[2] for each in planes)]


x = preset(options.content)[None]
content, style = (statistics(model.features(picture, *names)) for picture in (x, preset(options.style)[None]))
targets = [content[0], *style[1:]]


def feval(x):
    features = [each.clone().requires_grad_() for each in model.features(x, *names)]
    pairs = zip(statistics(features), targets, strict=True)
    errors = [F.mse_loss(ours, target) / target.square().mean() for ours, target in pairs]
    loss = errors[0] + options.style_weight * sum(errors[1:])
    # Go back through the layers, adding each loss's gradient on the way.
    extras, gradient = torch.autograd.grad(loss, features), 0
    for place in reversed(range(len(model.modules))):
        gradient = gradient + sum(extra for at, extra in zip(places, extras, strict=True) if at == place)
        gradient = model.modules[place].updateGradInput(model.modules[place - 1].output if place else x, gradient)
    return loss.item(), gradient


_, losses, _ = optim.lbfgs(feval, x, {"maxIter": options.steps, "lineSearch": optim.lswolfe})
image.save(options.output, preset.restore(x))
print(f"the loss fell from {losses[0]:.4g} to {losses[-1]:.4g}")
