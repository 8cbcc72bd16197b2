"""Python's view of an MCP tool: a signature and a docstring, from its JSON schema."""

from __future__ import annotations

import inspect
import json
import keyword
import re
from typing import Any

from .values import Record, Verbatim

_TYPES = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "object": "dict", "null": "None"}
_MAX_DEPTH = 4
_MAX_SCHEMA = 4000


def identifier(name: str) -> str:
    """How a name is spelled in Python: `get-page` as get_page, and `from` as from_."""
    word = re.sub(r"\W", "_", name)
    word = word if word.isidentifier() else "n" + re.sub(r"\W", "_", word, flags=re.ASCII)
    return word + "_" if keyword.iskeyword(word) else word


class Tool(Record):
    """Its .name, .description, .input_schema and .output_schema."""

    def __repr__(self) -> str:
        summary = self["description"].strip().partition("\n")[0][:160]
        return f"{identifier(self['name'])}{signature(self)}" + (f"  # {summary}" if summary else "")


class Tools(list[Tool]):
    def __repr__(self) -> str:
        return "\n".join(map(repr, self)) or "(no tools)"


def parameters(tool: Tool) -> dict[str, str]:
    """The name in the schema for each name in Python, the required ones first."""
    required = _required(tool)
    names = dict.fromkeys([*_properties(tool), *required])
    found: dict[str, str] = {}
    for name in sorted(names, key=lambda name: name not in required):
        word = identifier(name)
        while word in found or (word != name and word in names):
            word += "_"
        found[word] = name
    return found


def signature(tool: Tool) -> inspect.Signature:
    """An optional parameter with no stated default has `...`, and is left out of the call."""
    root, properties, required, kind = tool["input_schema"], _properties(tool), _required(tool), inspect.Parameter
    names, found = parameters(tool), []
    for word, name in names.items():
        schema = properties.get(name, {})
        default = kind.empty if name in required else schema.get("default", ...)
        found.append(kind(word, kind.POSITIONAL_OR_KEYWORD, default=default, annotation=Verbatim(_type(schema, root))))
    is_composed = any(key in root for key in ("anyOf", "oneOf", "allOf", "$ref", "patternProperties"))
    if is_composed or root.get("additionalProperties", "properties" not in root) is not False:
        found.append(kind("more" + "_" * max(map(len, names)) if "more" in names else "more", kind.VAR_KEYWORD))
    return inspect.Signature(found)


def docstring(tool: Tool) -> str:
    properties, schema = _properties(tool), json.dumps(tool["input_schema"], ensure_ascii=False)
    notes = {word: properties.get(name, {}).get("description") for word, name in parameters(tool).items()}
    described = "\n".join(f"{word}: {note}" for word, note in notes.items() if note)
    sections = [inspect.cleandoc(tool["description"]), described]
    if schema.count('"properties"') > 1:  # A signature cannot show what goes inside a dict.
        sections.append(f"Schema: {schema[:_MAX_SCHEMA]}{'...' if len(schema) > _MAX_SCHEMA else ''}")
    return "\n\n".join(filter(None, sections))


def _properties(tool: Tool) -> dict[str, dict[str, Any]]:
    found = _of(dict, tool["input_schema"].get("properties"))
    return {name: _of(dict, schema) for name, schema in found.items()}


def _required(tool: Tool) -> list[str]:
    return [str(name) for name in _of(list, tool["input_schema"].get("required"))]


def _type(schema: Any, root: dict[str, Any], depth: int = 0) -> str:
    if not isinstance(schema, dict) or depth > _MAX_DEPTH:
        return "Any"
    if "$ref" in schema:
        target = root
        for key in str(schema["$ref"]).split("/")[1:]:
            target = _of(dict, target.get(key))
        return _type(target, root, depth + 1)
    if choices := [schema["const"]] if "const" in schema else _of(list, schema.get("enum")):
        return f"Literal[{', '.join(map(repr, choices))}]"
    kind = schema.get("type")
    members = _of(list, schema.get("anyOf") or schema.get("oneOf")) or [{**schema, "type": k} for k in _of(list, kind)]
    if members:
        return " | ".join(dict.fromkeys(_type(each, root, depth + 1) for each in members))
    if kind == "array":
        return f"list[{_type(schema.get('items'), root, depth + 1)}]"
    return _TYPES.get(str(kind), "Any")


def _of(kind: type, value: Any) -> Any:
    """Schemas come from outside, and a malformed part should cost only that part."""
    return value if isinstance(value, kind) else kind()
