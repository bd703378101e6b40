"""The Lua files that the user named, and where in them each class and global is defined."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ...t7.errors import printable
from ..errors import LuaError
from .statements import SourceFile, Statement

# Our containers and graphs rely on these, so a copy of nn in a repository does not replace them.
_FOUNDATIONS = ("nn.Module", "nn.Criterion", "nn.Container", "nngraph.Node", "graph.Node", "graph.Edge", "graph.Graph")
_TEST_FOLDERS = {"test", "tests", "spec"}
# How far above a file that was named on its own the root of its repository may be.
_MOST_LEVELS = 4


class Index:
    """Parses, and runs nothing.

    Attributes:
        classes: The statements that make each class.
        setters: The statements that assign each global path, apart from a class's own methods.
        opened: The files that were named or have had a class taken from them, and all that they require.
    """

    def __init__(self, paths: Iterable[str | os.PathLike[str]]) -> None:
        self.files: dict[Path, SourceFile] = {}
        self.classes: dict[str, list[Statement]] = defaultdict(list)
        self.setters: dict[str, list[Statement]] = defaultdict(list)
        self.opened: set[SourceFile] = set()
        given = [Path(os.path.abspath(os.path.expanduser(path))) for path in paths]
        self._folders = [path for path in given if path.is_dir()]
        for path in given:
            for found in _lua_files(path):
                self.file(found)
        self._named = {self.file(path) for path in given if not path.is_dir()}
        for file in self._named:
            self.open(file)

    def file(self, path: Path) -> SourceFile:
        path = Path(os.path.abspath(path))
        if path not in self.files:
            file = self.files[path] = SourceFile(path)
            methods = {member for statement in file.statements for member in statement.members}
            for statement in file.statements:
                if statement.class_name and statement.class_name not in _FOUNDATIONS:
                    self.classes[statement.class_name].append(statement)
                for name in () if statement in methods else dict.fromkeys(statement.sets):
                    self.setters[name].append(statement)
        return self.files[path]

    def open(self, file: SourceFile) -> None:
        if file not in self.opened:
            self.opened.add(file)
            for found in filter(None, (self.resolve(name, file.path) for name in file.required)):
                self.open(found)

    def resolve(self, name: str, asking: Path) -> SourceFile | None:
        """The file that `require(name)` or `dofile(name)` means in the file `asking`, from any working directory."""
        stem = name.removesuffix(".lua") if "/" in name or name.endswith(".lua") else name.replace(".", "/")
        endings = [f"{stem}.lua", f"{stem}/init.lua"]
        tops = [folder.parent for folder in self._folders if asking.is_relative_to(folder)]
        bases = (
            [base for base in asking.parents if base.is_relative_to(tops[0])] if tops else asking.parents[:_MOST_LEVELS]
        )
        paths = [base / ending for base in (*bases, *self._folders) for ending in endings]
        # Scripts add folders to package.path, and a rockspec installs a folder under the rock's name.
        inside = [path for path in self.files if str(path).endswith(tuple(f"{os.sep}{ending}" for ending in endings))]
        paths += sorted(inside, key=lambda path: -len(os.path.commonpath([path, asking])))
        rock, _, rest = stem.partition("/")
        if re.fullmatch(r"[\w-]+", rock):
            homes = [spec.parent for base in (*bases, *self._folders) for spec in base.glob(f"{rock}-*.rockspec")]
            paths += [home / (f"{rest}.lua" if rest else "init.lua") for home in homes]
        return next((self.file(path) for path in paths if path.is_file()), None)

    def narrowed(self, candidates: Sequence[Statement], fields: Mapping[str, Any] | None = None) -> list[Statement]:
        """The likeliest of several definitions of one name. Those with the same code count as one."""
        left = list(candidates)
        measures = [
            lambda statement: statement.file not in self._named,
            lambda statement: 0 if fields is None else _misfit(statement, candidates, fields),
            lambda statement: statement.file not in self.opened,
            self.is_test,
        ]
        for measure in measures if len(left) > 1 else ():
            best = min(map(measure, left))
            left = [statement for statement in left if measure(statement) == best]
        last_of_each_file = {statement.file: statement for statement in left}
        return left if len(left) < 2 else list({s.words: s for s in reversed(last_of_each_file.values())}.values())

    def is_test(self, statement: Statement) -> bool:
        path = statement.file.path
        inside = (path.relative_to(folder).parts for folder in self._folders if path.is_relative_to(folder))
        return statement.file not in self._named and not _TEST_FOLDERS.isdisjoint(next(inside, ()))

    def only(self, name: str, candidates: Sequence[Statement], fields: Mapping[str, Any] | None = None) -> Statement:
        """The one definition that is meant."""
        left = self.narrowed(candidates, fields)
        if len(left) > 1:
            places = "".join(f"\n  {printable(place, 1000)}" for place in sorted(map(str, left)))
            reason = "differently" if fields is None else "differently, and the saved fields fit each"
            raise LuaError(f"several files define {printable(name)} {reason}. Add the right one to `lua`:{places}")
        return left[0]


def _lua_files(path: Path) -> list[Path]:
    if path.is_file():
        return [path]
    if not path.is_dir():
        raise FileNotFoundError(f"`lua` names {path}, which does not exist")
    found = []
    for folder, subfolders, names in os.walk(path):
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        found += [Path(folder, name) for name in sorted(names) if name.endswith(".lua") and name[0] != "."]
    if not found:
        raise FileNotFoundError(f"`lua` names the folder {path}, which holds no .lua file")
    return [file for file in found if file.is_file()]


def _fields_in(words: Sequence[str], followed_by: str | None = None) -> set[str]:
    runs = zip(words, words[1:], words[2:], words[3:], strict=False)
    return {name for owner, dot, name, after in runs if (owner, dot) == ("self", ".") and followed_by in (None, after)}


def initial_fields(definition: Statement) -> set[str]:
    """The fields that the class's own constructor assigns."""
    constructors = (member for member in definition.members if member.sets[0].endswith(".__init"))
    return {name for member in constructors for name in _fields_in(member.words, "=")} - {"output", "gradInput"}


def _misfit(definition: Statement, rivals: Sequence[Statement], fields: Mapping[str, Any]) -> int:
    """How many fields the class would have saved and did not, or knows nothing of while a rival does."""
    known = {
        name for rival in rivals if rival.parent_name == definition.parent_name for name in _fields_in(rival.words)
    }
    unexplained = (known & fields.keys()) - _fields_in(definition.words) - {"output", "gradInput", "train"}
    return len(initial_fields(definition) - fields.keys()) + len(unexplained)
