"""The models as one would write them in PyTorch."""

import torch
from torch import Tensor, nn

VGG16 = (64, 64, 0, 128, 128, 0, 256, 256, 256, 0, 512, 512, 512, 0, 512, 512, 512, 0)  # 0 is a pooling layer.
RESNET50 = ((64, 3, 1), (128, 4, 2), (256, 6, 2), (512, 3, 2))  # Width, blocks and stride of each stage.
# Input planes, output planes and kernel size. The first is a later stage of a convolutional pose machine.
POSE = ((48, 128, 11), (128, 128, 11), (128, 128, 11), (128, 128, 1), (128, 15, 1))
SRCNN = ((1, 64, 9), (64, 32, 5), (32, 1, 5))
CHARACTERS = 65


def _normalised(inputs: int, outputs: int, kernel: int, stride: int = 1) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False), nn.BatchNorm2d(outputs)]


class Bottleneck(nn.Module):
    def __init__(self, inputs: int, width: int, stride: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            *_normalised(inputs, width, 1),
            nn.ReLU(True),
            *_normalised(width, width, 3, stride),
            nn.ReLU(True),
            *_normalised(width, 4 * width, 1),
        )
        self.shortcut = nn.Sequential(*_normalised(inputs, 4 * width, 1, stride)) if inputs != 4 * width else None
        self.relu = nn.ReLU(True)

    def forward(self, x: Tensor) -> Tensor:
        y = self.body(x)
        y += x if self.shortcut is None else self.shortcut(x)
        return self.relu(y)


def resnet50() -> nn.Module:
    layers, inputs = [*_normalised(3, 64, 7, 2), nn.ReLU(True), nn.MaxPool2d(3, 2, 1)], 64
    for width, blocks, stride in RESNET50:
        for block in range(blocks):
            layers.append(Bottleneck(inputs, width, 1 if block else stride))
            inputs = 4 * width
    return nn.Sequential(*layers, nn.AvgPool2d(7, 1), nn.Flatten(), nn.Linear(2048, 1000))


def vgg16() -> nn.Module:
    layers, inputs = [], 3
    for width in VGG16:
        layers += [nn.Conv2d(inputs, width, 3, 1, 1), nn.ReLU(True)] if width else [nn.MaxPool2d(2)]
        inputs = width or inputs
    layers.append(nn.Flatten())
    for inputs in (25088, 4096):
        layers += [nn.Linear(inputs, 4096), nn.ReLU(True), nn.Dropout()]
    return nn.Sequential(*layers, nn.Linear(4096, 1000))


class StyleBlock(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        first, second = ((nn.Conv2d(128, 128, 3, 1, 1), nn.InstanceNorm2d(128, affine=True)) for _ in range(2))
        self.body = nn.Sequential(*first, nn.ReLU(True), *second)

    def forward(self, x: Tensor) -> Tensor:
        return self.body(x) + x


class Style(nn.Module):
    def __init__(self) -> None:
        super().__init__()

        def stage(convolution: nn.Conv2d | nn.ConvTranspose2d) -> list[nn.Module]:
            return [convolution, nn.InstanceNorm2d(convolution.out_channels, affine=True), nn.ReLU(True)]

        self.body = nn.Sequential(
            *stage(nn.Conv2d(3, 32, 9, 1, 4)),
            *stage(nn.Conv2d(32, 64, 3, 2, 1)),
            *stage(nn.Conv2d(64, 128, 3, 2, 1)),
            *(StyleBlock() for _ in range(5)),
            *stage(nn.ConvTranspose2d(128, 64, 3, 2, 1, 1)),
            *stage(nn.ConvTranspose2d(64, 32, 3, 2, 1, 1)),
            nn.Conv2d(32, 3, 9, 1, 4),
        )

    def forward(self, x: Tensor) -> Tensor:
        return 150 * self.body(x).tanh()


def _plain(layers: tuple[tuple[int, int, int], ...]) -> nn.Module:
    convolutions = (nn.Conv2d(inputs, outputs, kernel, 1, kernel // 2) for inputs, outputs, kernel in layers)
    return nn.Sequential(*(layer for convolution in convolutions for layer in (convolution, nn.ReLU(True))))[:-1]


def pose() -> nn.Module:
    return _plain(POSE)


def srcnn() -> nn.Module:
    return _plain(SRCNN)


def mlp() -> nn.Module:
    return nn.Sequential(*(layer for _ in range(9) for layer in (nn.Linear(256, 256), nn.ReLU())), nn.Linear(256, 10))


class CharRnn(nn.Module):
    """torch-rnn's default: an embedding of 64, and two LSTM layers of 128, over whole sequences."""

    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(CHARACTERS, 64)
        self.lstm = nn.LSTM(64, 128, 2, batch_first=True)
        self.decoder = nn.Linear(128, CHARACTERS)
        self.state: tuple[Tensor, ...] | None = None

    def forward(self, characters: Tensor) -> Tensor:
        hidden, state = self.lstm(self.embedding(characters - 1), self.state)
        self.state = tuple(part.detach() for part in state)
        return self.decoder(hidden)


class CharRnnStep(nn.Module):
    """char-rnn's default: one step of two LSTM layers of 128, on one-hot characters."""

    def __init__(self) -> None:
        super().__init__()
        self.cells = nn.ModuleList([nn.LSTMCell(CHARACTERS, 128), nn.LSTMCell(128, 128)])
        self.decoder = nn.Linear(128, CHARACTERS)

    def forward(self, inputs: list[Tensor]) -> list[Tensor]:
        characters, *state = inputs
        x, outputs = torch.nn.functional.one_hot(characters - 1, CHARACTERS).float(), []
        for layer, cell in enumerate(self.cells):
            x, memory = cell(x, (state[2 * layer + 1], state[2 * layer]))
            outputs += [memory, x]
        return [*outputs, self.decoder(x).log_softmax(1)]
