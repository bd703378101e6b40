"""Prints a model as Torch7 does."""

from __future__ import annotations

from typing import Any

from ..t7.errors import printable


def _indented(text: str, prefix: str) -> str:
    return text.replace("\n", "\n" + prefix)


def tree(module: Any) -> str:
    children = [(printable(label), repr(child)) for label, child in module._children()]
    heading: str = module._heading()
    style = getattr(module, "_print_style", "list")
    if style == "decorator" and len(children) == 1:
        return f"{heading} @ {children[0][1]}"
    if style == "leaf" or (not children and style == "list"):
        return heading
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
    return heading + " {\n  " + _indented("\n".join(lines), "  ") + "\n}"
