"""Writes docs/api/ from the docstrings, with griffe2md: python scripts/api_reference.py"""

import importlib
import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import griffe
from griffe2md import default_config, prepare_context, prepare_env

ROOT = Path(__file__).parents[1]
FOLDER = ROOT / "docs" / "api"
TOP_MODULES = ("legacy_nn", "legacy_nn.convert", "legacy_nn.lua", "legacy_nn.packages")
STYLE = {
    **default_config,
    "show_root_full_path": False,
    "show_root_members_full_path": False,
    "show_object_full_path": False,
    "separate_signature": False,
    "show_bases": False,
    "summary": False,
}
INTRODUCTION = """\
# API reference

These are all the public names, and every later release keeps them. `make docs` writes the pages from the docstrings.

In a shape, `[N,]` is a batch dimension that may be left out, `...` is any dimensions, `[a, b]` is a list and
`n x [a]` is a list of `n`. A criterion's is `input, target -> loss`. The layers' dimensions and indices count from 1.
A class lists only the methods that its public base classes lack.

| Module | Contents |
|---|---|
"""


def public_modules(path: str) -> Iterator[Any]:
    """A module, and each that its `__all__` leads to, parents first."""
    module = importlib.import_module(path)
    yield module
    for name in module.__all__:
        if inspect.ismodule(value := getattr(module, name)):
            yield from public_modules(value.__name__)


def public_names() -> dict[Any, dict[str, Any]]:
    """Each module's values by name. One that several modules offer counts for the first."""
    seen: set[int] = set()
    names: dict[Any, dict[str, Any]] = {}
    for module in dict.fromkeys(module for top in TOP_MODULES for module in public_modules(top)):
        values = {name: getattr(module, name) for name in sorted(module.__all__, key=str.casefold)}
        names[module] = {name: v for name, v in values.items() if id(v) not in seen and not inspect.ismodule(v)}
        seen.update(map(id, values.values()))
    return names


def new_methods(cls: type, public: set[int]) -> dict[str, Any]:
    """The constructor, and the public methods of ours that no public base has."""
    bases = [base for base in cls.__mro__[1:] if id(base) in public]
    methods = {name: inspect.unwrap(method) for name, method in inspect.getmembers(cls, inspect.isfunction)}
    return {
        name: method
        for name, method in methods.items()
        if Path(method.__code__.co_filename).is_relative_to(ROOT / "legacy_nn")
        and (name == "__init__" or not (name.startswith("_") or any(hasattr(base, name) for base in bases)))
    }


def functions_by_place(parent: Any) -> Iterator[tuple[tuple[str, int], griffe.Function]]:
    for member in parent.members.values():
        if not member.is_alias:
            yield from [((str(member.filepath), member.lineno), member)] if member.is_function else ()
            yield from functions_by_place(member)


def tidied(page: str) -> str:
    """griffe2md links each type to an anchor that no page has, and lets the stars of `**options` read as emphasis."""
    page = re.sub(r"</?code>", "`", re.sub(r"\[([\w.]+)\]\(#[\w.]+\)", r"\1", page))
    page = re.sub(r"^- \*\*(\*+\w+)\*\*", r"- **`\1`**", page, flags=re.MULTILINE)
    return re.sub(r"\n{3,}", "\n\n", page).strip() + "\n"


def pages() -> dict[str, str]:
    package = griffe.load("legacy_nn", search_paths=[ROOT], docstring_parser="google", resolve_aliases=True)
    # A method may come from a private base or from another package, so it is found by its place in the source.
    functions = dict(functions_by_place(package))
    templates = prepare_env()

    def rendered(member: Any, value: Any) -> str:
        if inspect.isclass(value):
            member = griffe.Class(member.name, docstring=member.docstring, parent=member.parent)
            for name, method in new_methods(value, public).items():
                found = functions[method.__code__.co_filename, method.__code__.co_firstlineno]
                member.set_member(name, griffe.Function(name, parameters=found.parameters, docstring=found.docstring))
        return templates.get_template(f"{member.kind.value}.md.jinja").render(prepare_context(member, STYLE))

    names = public_names()
    public = {id(value) for values in names.values() for value in values.values()}
    result = {"README.md": INTRODUCTION}
    for module, values in names.items():
        title, summary = module.__name__, inspect.getdoc(module) or ""
        parts = [f"# `{title}`", summary]
        parts += [rendered(package.modules_collection[f"{title}.{name}"], value) for name, value in values.items()]
        if values:
            file = f"{title.removeprefix('legacy_nn.')}.md"
            result[file] = tidied("\n\n".join(parts))
            result["README.md"] += f"| [`{title}`]({file}) | {summary.splitlines()[0]} |\n"
    return result


if __name__ == "__main__":
    current = pages()
    FOLDER.mkdir(exist_ok=True)
    for page in FOLDER.glob("*.md"):
        page.unlink()
    for file, text in current.items():
        (FOLDER / file).write_text(text, encoding="utf-8")
