"""torch/rnn of 2017, the successor of Element-Research's rnn, in which a zero mask marks the padding.

It shares with `legacy_nn.packages.rnn` and `legacy_nn.packages.dpnn` the classes that it left as they were.
"""

from .._shared.zero_mask import MaskZero
from .bidirectional import BiSequencer, ReverseSequence, ReverseUnreverse, SeqBGRU, SeqBLSTM
from .cells import RecGRU, RecLSTM
from .padding import MaskZeroCriterion, VariableLength
from .recurrences import LinearRNN, LookupRNN, Recurrence
from .sequence_layers import SeqGRU, SeqLSTM, SeqLSTMP
from .steps import StepGRU, StepLSTM

__all__ = [
    "BiSequencer",
    "LinearRNN",
    "LookupRNN",
    "MaskZero",
    "MaskZeroCriterion",
    "RecGRU",
    "RecLSTM",
    "Recurrence",
    "ReverseSequence",
    "ReverseUnreverse",
    "SeqBGRU",
    "SeqBLSTM",
    "SeqGRU",
    "SeqLSTM",
    "SeqLSTMP",
    "StepGRU",
    "StepLSTM",
    "VariableLength",
]
