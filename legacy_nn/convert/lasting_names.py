"""Makes pickles of converted models independent of the files in runtime/."""

from torch import nn

from ..nn.core.extension import import_all
from ..pickling import give_lasting_names
from . import cpu_inference, runtime

give_lasting_names(
    value
    for file in (cpu_inference, *import_all(runtime.__name__).values())
    for value in vars(file).values()
    if isinstance(value, type) and issubclass(value, nn.Module) and value.__module__ == file.__name__
)
