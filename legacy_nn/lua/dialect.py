"""Rewrites the source that Torch7's Lua accepted and Lua 5.2 does not. Lines keep their numbers."""

import re

_TOKEN = re.compile(
    r"""(?P<long>(?:--)?\[(?P<level>=*)\[.*?\](?P=level)\])
      | (?P<comment>--[^\n]*)
      | (?P<string>"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')
      | (?P<integer>(?:0[xX][0-9a-fA-F]+|[0-9]+))[uU]?[lL][lL]\b
      | (?P<label>goto\s+(?!(?:and|or|then|do|end)\b)[A-Za-z_]\w*\b(?!\s*[=(.:]))
      | (?P<name>[A-Za-z_\x80-\xff][\w\x80-\xff]*)""",
    re.VERBOSE | re.DOTALL | re.ASCII,
)
_ESCAPE = re.compile(r"\\(?:u\{(?P<code>[0-9a-fA-F]+)\}|(?P<valid>[abfnrtvz\\\"'\n\r0-9]|x[0-9a-fA-F]{2})|)")


def translate(source: str) -> str:
    """`source`, a Lua string, with 5.1's loose escapes and names, and LuaJIT's literals, in 5.2's spelling."""
    return _TOKEN.sub(_token, source)


def _token(match: re.Match[str]) -> str:
    if match["string"]:
        return _ESCAPE.sub(_escape, match["string"])
    if match["name"] == "goto":
        return "goto_"
    if match["name"]:
        return re.sub(r"[\x80-\xff]", lambda byte: f"_{ord(byte[0]):x}", match["name"])
    return match["integer"] or match[0]


def _escape(match: re.Match[str]) -> str:
    if match["code"]:
        return "".join(f"\\{byte:03}" for byte in chr(int(match["code"], 16)).encode("utf-8", "surrogatepass"))
    return match[0] if match["valid"] else ""
