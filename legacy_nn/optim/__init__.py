"""Lua's `optim`: each optimiser is called as `f(feval, x, config, state)`.

`feval(x)` gives the loss and its gradient. A call changes `x` in place and returns `x, [losses]`.
`config` and `state` are dicts with Lua's keys, and `state` is `config` if it is left out. So the table in a
checkpoint resumes here, and resumes in Torch7 after it is saved again.
"""

from .adaptive import adadelta, adagrad, adam, adamax, rmsprop, rprop
from .confusion import ConfusionMatrix
from .conjugate import cg
from .covariance_adaptation import cmaes
from .descent import asgd, nag, sgd
from .differential_evolution import de
from .finite_differences import checkgrad
from .fista import FistaLS
from .interpolation import polyinterp
from .line_search import lswolfe
from .logger import Logger
from .quasi_newton import lbfgs

__all__ = [
    "ConfusionMatrix",
    "FistaLS",
    "Logger",
    "adadelta",
    "adagrad",
    "adam",
    "adamax",
    "asgd",
    "cg",
    "checkgrad",
    "cmaes",
    "de",
    "lbfgs",
    "lswolfe",
    "nag",
    "polyinterp",
    "rmsprop",
    "rprop",
    "sgd",
]
