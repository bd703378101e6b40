"""Element-Research's rnn: layers that take one time step per forward, and sequencers that unroll them."""

from .cells import GRU, LSTM, FastLSTM, MuFuRu
from .criteria import MaskZeroCriterion, RepeaterCriterion, SequencerCriterion
from .layers import CopyGrad, Dropout, ExpandAs, LinearNoBias, LookupTableMaskZero, SAdd, SeqReverseSequence
from .masking import MaskZero, TrimZero
from .recurrences import NormStabilizer, Recurrence, Recurrent, Recursor
from .sequence_layers import SeqBRNN, SeqGRU, SeqLSTM, SeqLSTMP
from .sequencers import AbstractSequencer, BiSequencer, BiSequencerLM, RecurrentAttention, Repeater, Sequencer
from .stepping import AbstractRecurrent

__all__ = [
    "GRU",
    "LSTM",
    "AbstractRecurrent",
    "AbstractSequencer",
    "BiSequencer",
    "BiSequencerLM",
    "CopyGrad",
    "Dropout",
    "ExpandAs",
    "FastLSTM",
    "LinearNoBias",
    "LookupTableMaskZero",
    "MaskZero",
    "MaskZeroCriterion",
    "MuFuRu",
    "NormStabilizer",
    "Recurrence",
    "Recurrent",
    "RecurrentAttention",
    "Recursor",
    "Repeater",
    "RepeaterCriterion",
    "SAdd",
    "SeqBRNN",
    "SeqGRU",
    "SeqLSTM",
    "SeqLSTMP",
    "SeqReverseSequence",
    "Sequencer",
    "SequencerCriterion",
    "TrimZero",
]
