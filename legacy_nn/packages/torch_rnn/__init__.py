"""torch-rnn: character-level language models. Sequences are batch x time x features."""

from .language_model import LanguageModel, TemporalAdapter
from .layers import LSTM, VanillaRNN
from .loss import TemporalCrossEntropyCriterion

__all__ = ["LSTM", "LanguageModel", "TemporalAdapter", "TemporalCrossEntropyCriterion", "VanillaRNN"]
