"""Prints a model as Torch7 does."""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from ...t7.errors import printable
from ...t7.values import typename

# How many summaries are being written, one inside another. A field that a summary prints may hold any module.
_summaries = ContextVar("summaries", default=0)
_to_the_letter = ContextVar("to the letter", default=False)


def to_the_letter(text_of: Callable[[Any], str], module: Any) -> str:
    """`text_of(module)` without what we add to Torch7's: the children of any container, and the name of any chain."""
    outer = _to_the_letter.set(True)
    try:
        return text_of(module)
    finally:
        _to_the_letter.reset(outer)


def heading(module: Any) -> str:
    """The class and settings of `module`, on one line."""
    outer = _summaries.set(_summaries.get() + 1)
    try:
        summary = module._summary() if _summaries.get() <= 2 else ""
    except Exception:
        summary = " [its fields are damaged]"
    finally:
        _summaries.reset(outer)
    return printable(f"{typename(module)}{summary}")


def _indented(text: str, prefix: str) -> str:
    return text.replace("\n", "\n" + prefix)


def tree(module: Any) -> str:
    title = heading(module)
    if _summaries.get():
        return title
    children = [(printable(label), repr(child)) for label, child in module._children()]
    style = getattr(module, "_print_style", "list")
    if style == "decorator" and len(children) == 1:
        return f"{title} @ {children[0][1]}"
    if style == "leaf" or (style == "list" and (_to_the_letter.get() or not children)):
        return title
    if style == "chain" and _to_the_letter.get():
        title = "nn.Sequential"
    if style == "branches":
        lines = ["input"]
        for position, (label, text) in enumerate(children, 1):
            arrow, rail = ("   `-> ", "       ") if position == len(children) else ("  |`-> ", "  |    ")
            lines.append(f"{arrow}({label}): {_indented(text, rail)}")
        lines.append("   ... -> output")
    else:
        lines = [f"({label}): {text}" for label, text in children]
        if style == "chain":
            lines.insert(0, " -> ".join(["[input", *(f"({label})" for label, _ in children), "output]"]))
    return title + " {\n  " + _indented("\n".join(lines), "  ") + "\n}"
