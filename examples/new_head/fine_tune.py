"""Gives the digit classifier a new head that tells odd from even, tunes it in PyTorch, and saves it for Torch7.

Usage: python fine_tune.py OUTPUT.t7
"""

import sys
from pathlib import Path

import torch

import legacy_nn
from legacy_nn import nn

DIGITS = Path(__file__).parents[1] / "digits"
TRAINING, HELD_BACK = slice(0, 150), slice(150, None)

torch.manual_seed(0)
data = legacy_nn.load(DIGITS / "digits.test.t7")
images, is_odd = data["images"], (data["labels"].long() - 1) % 2  # Torch7's labels count from 1.

model = legacy_nn.load(DIGITS / "digits.t7")["model"]
model.remove()  # LogSoftMax
features = model.modules[-1].weight.shape[1]
model.remove()
model.add(nn.Linear(features, 2).type(model.type())).add(nn.LogSoftMax().type(model.type()))

net = legacy_nn.to_torch(model).train()
optimizer = torch.optim.Adam(net.parameters(), lr=3e-3)
for _ in range(80):
    optimizer.zero_grad()
    torch.nn.functional.nll_loss(net(images[TRAINING]), is_odd[TRAINING]).backward()
    optimizer.step()

model.load_state_dict(net.state_dict())
legacy_nn.save(sys.argv[1], model.evaluate().clearState())

predictions = legacy_nn.load(sys.argv[1]).forward(images[HELD_BACK]).argmax(dim=1)
print(f"the saved model gets {int((predictions == is_odd[HELD_BACK]).sum())} of {len(predictions)} new digits right")
