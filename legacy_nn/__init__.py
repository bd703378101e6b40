"""Load, run, train and convert Torch7 models on today's PyTorch."""

# Importing PyTorch takes seconds, which `legacy-nn --help` must not wait for. So the names are listed in _api.py.
import importlib as _importlib
import importlib.util as _modules
import typing as _typing

from . import _former_paths

__version__ = "0.1.0"

_former_paths.install()

if _typing.TYPE_CHECKING:
    from ._api import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        if name == "__all__" or not name.startswith("_"):
            if name.isidentifier() and _modules.find_spec(f"{__name__}.{name}"):
                return _importlib.import_module(f"{__name__}.{name}")
            api = _importlib.import_module(f"{__name__}._api")
            if name == "__all__" or name in api.__all__:
                return globals().setdefault(name, getattr(api, name))
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__getattr__("__all__")})
