"""The lowering of cuDNN's recurrent layers. Its other layers have formulas."""

from __future__ import annotations

from torch import nn

from ...packages.cudnn.rnn import RNN
from ..plan.lowering import Site, lowers
from ..plan.recipe import Recipe
from ..runtime.recurrent_modules import with_fixed_input_matrices
from ._recurrent import with_state


@lowers(RNN)
def _rnn(module: RNN, site: Site) -> Recipe:
    whole = module.description()
    kind = whole.cells[0].kind
    options = {
        "num_layers": module.numLayers > 1 and module.numLayers,
        "nonlinearity": kind == "rnn_relu" and "relu",
        "batch_first": whole.batch_first,
        "dropout": module.numLayers > 1 and module.dropout,
        "bidirectional": module.numDirections == 2,
    }
    cls = {"lstm": nn.LSTM, "gru": nn.GRU}.get(kind, nn.RNN)
    rnn = Recipe(cls, module.inputSize, module.hiddenSize, **{name: value for name, value in options.items() if value})
    rnn.in_mode(bool(module.train))
    for position, cell in enumerate(whole.cells):
        level, is_reverse = divmod(position, module.numDirections)
        suffix = f"_l{level}{'_reverse' * is_reverse}"
        rnn.holding(**{{"bias": "bias_ih"}.get(name, name) + suffix: weight for name, weight in cell.weights.items()})
    if module.inputMode == "CUDNN_SKIP_INPUT":
        rnn = Recipe(with_fixed_input_matrices, rnn)  # type: ignore[arg-type]
    return with_state(rnn, module, site, whole.state).having(aliases=False, ranks=(3,))
