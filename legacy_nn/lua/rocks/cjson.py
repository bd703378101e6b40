"""lua-cjson."""

from __future__ import annotations

import json
from typing import Any

from ..crossing import from_text, to_text
from ..runtime import Runtime


def load(runtime: Runtime) -> Any:
    null = runtime.table()

    def to_lua(value: Any) -> Any:
        if isinstance(value, dict):
            return runtime.table({from_text(key): to_lua(item) for key, item in value.items()})
        if isinstance(value, list):
            return runtime.table([to_lua(item) for item in value])
        return null if value is None else from_text(value) if isinstance(value, str) else value

    decode = runtime.function(lambda text: to_lua(json.loads(to_text(text), parse_int=float, strict=False)))
    return runtime.run_shipped("rocks/cjson.lua", decode, null)
