"""The same models as their Torch7 releases build them, each with the weights of its hand-written twin."""

import torch

from legacy_nn import nn
from legacy_nn.packages.fast_neural_style import InstanceNormalization
from legacy_nn.packages.torch_rnn import LanguageModel

from . import by_hand
from .by_hand import CHARACTERS, RESNET50, VGG16


def _holding(container: nn.Container, *modules: nn.Module) -> nn.Container:
    for module in modules:
        container.add(module)
    return container


def _chain(*modules: nn.Module) -> nn.Container:
    return _holding(nn.Sequential(), *modules)


def _convolution(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.SpatialConvolution:
    return nn.SpatialConvolution(inputs, outputs, kernel, kernel, stride, stride, kernel // 2)


def _normalised(inputs: int, outputs: int, kernel: int, stride: int = 1) -> list[nn.Module]:
    return [_convolution(inputs, outputs, kernel, stride).noBias(), nn.SpatialBatchNormalization(outputs)]


def _with_weights(model: nn.Module, weights: list[torch.Tensor]) -> nn.Module:
    for mine, theirs in zip(model.parameters()[0], weights, strict=True):
        mine.copy_(theirs.detach())
    return model


def _twin_of(twin: torch.nn.Module, *layers: nn.Module) -> nn.Module:
    # Autograd skips the gradient of the data, and fb.resnet.torch does so in this way.
    layers[0].gradInput = None
    return _with_weights(_chain(*layers), list(twin.parameters()))


def resnet50(twin: torch.nn.Module) -> nn.Module:
    layers, inputs = [*_normalised(3, 64, 7, 2), nn.ReLU(True), nn.SpatialMaxPooling(3, 3, 2, 2, 1, 1)], 64
    for width, blocks, stride in RESNET50:
        for block in range(blocks):
            body = _chain(
                *_normalised(inputs, width, 1),
                nn.ReLU(True),
                *_normalised(width, width, 3, 1 if block else stride),
                nn.ReLU(True),
                *_normalised(width, 4 * width, 1),
            )
            shortcut = nn.Identity() if block else _chain(*_normalised(inputs, 4 * width, 1, stride))
            layers.append(_chain(_holding(nn.ConcatTable(), body, shortcut), nn.CAddTable(True), nn.ReLU(True)))
            inputs = 4 * width
    head = nn.SpatialAveragePooling(7, 7), nn.View(2048).setNumInputDims(3), nn.Linear(2048, 1000)
    return _twin_of(twin, *layers, *head)


def vgg16(twin: torch.nn.Module) -> nn.Module:
    layers, inputs = [], 3
    for width in VGG16:
        layers += [_convolution(inputs, width, 3), nn.ReLU(True)] if width else [nn.SpatialMaxPooling(2, 2, 2, 2)]
        inputs = width or inputs
    layers.append(nn.View(-1).setNumInputDims(3))
    for inputs in (25088, 4096):
        layers += [nn.Linear(inputs, 4096), nn.ReLU(True), nn.Dropout()]
    return _twin_of(twin, *layers, nn.Linear(4096, 1000))


def style(twin: torch.nn.Module) -> nn.Module:
    def stage(convolution: nn.Module) -> list[nn.Module]:
        return [convolution, InstanceNormalization(convolution.nOutputPlane), nn.ReLU(True)]

    def block() -> nn.Module:
        body = _chain(*stage(_convolution(128, 128, 3)), _convolution(128, 128, 3), InstanceNormalization(128))
        return _chain(_holding(nn.ConcatTable(), body, nn.Identity()), nn.CAddTable())

    return _twin_of(
        twin,
        *stage(_convolution(3, 32, 9)),
        *stage(_convolution(32, 64, 3, 2)),
        *stage(_convolution(64, 128, 3, 2)),
        *(block() for _ in range(5)),
        *stage(nn.SpatialFullConvolution(128, 64, 3, 3, 2, 2, 1, 1, 1, 1)),
        *stage(nn.SpatialFullConvolution(64, 32, 3, 3, 2, 2, 1, 1, 1, 1)),
        _convolution(32, 3, 9),
        nn.Tanh(),
        nn.MulConstant(150),
    )


def plain(twin: torch.nn.Sequential) -> nn.Module:
    """A chain of convolutions, with a ReLU between each two."""
    convolutions = (_convolution(layer.in_channels, layer.out_channels, layer.kernel_size[0]) for layer in twin[::2])
    return _twin_of(twin, *[layer for convolution in convolutions for layer in (convolution, nn.ReLU(True))][:-1])


def mlp(twin: torch.nn.Module) -> nn.Module:
    return _twin_of(twin, *(layer for _ in range(9) for layer in (nn.Linear(256, 256), nn.ReLU())), nn.Linear(256, 10))


def _ifog(gates: torch.Tensor) -> torch.Tensor:
    """PyTorch's gates, i f g o, in the order of both Lua releases."""
    return gates.unflatten(0, (4, -1))[[0, 1, 3, 2]].flatten(0, 1)


def char_rnn(twin: by_hand.CharRnn) -> nn.Module:
    tokens = [chr(48 + token) for token in range(CHARACTERS)]
    sizes = {"wordvec_size": 64, "rnn_size": 128, "num_layers": 2}
    model = LanguageModel({"idx_to_token": tokens, "model_type": "lstm", "dropout": 0, "batchnorm": 0, **sizes})
    weights = [twin.embedding.weight]
    for of_input, of_hidden, bias, other_bias in twin.lstm.all_weights:
        weights += [_ifog(torch.cat([of_input, of_hidden], 1)).t(), _ifog(bias + other_bias)]
    return _with_weights(model, [*weights, *twin.decoder.parameters()])


def char_rnn_step(twin: by_hand.CharRnnStep) -> nn.Module:
    def linear(weight: torch.Tensor, bias: torch.Tensor) -> nn.Module:
        return _with_weights(nn.Linear(*reversed(weight.shape)), [weight, bias])

    inputs, outputs = [nn.Identity()() for _ in range(5)], []
    x = nn.OneHot(CHARACTERS)(inputs[0])
    for cell, memory, hidden in zip(twin.cells, inputs[1::2], inputs[2::2], strict=True):
        of_input = linear(_ifog(cell.weight_ih), _ifog(cell.bias_ih))(x)
        of_hidden = linear(_ifog(cell.weight_hh), _ifog(cell.bias_hh))(hidden)
        i, f, o, g = nn.SplitTable(2)(nn.Reshape(4, 128)(nn.CAddTable()([of_input, of_hidden]))).split(4)
        kept, added = nn.CMulTable()([nn.Sigmoid()(f), memory]), nn.CMulTable()([nn.Sigmoid()(i), nn.Tanh()(g)])
        memory = nn.CAddTable()([kept, added])
        x = nn.CMulTable()([nn.Sigmoid()(o), nn.Tanh()(memory)])
        outputs += [memory, x]
    return nn.gModule(inputs, [*outputs, nn.LogSoftMax()(linear(*twin.decoder.parameters())(x))])
