"""A JSON Schema of scenarios, for editors. It knows keys and the forms of values; `testbed validate` knows the rest."""

import json
import re
from typing import Any

from testbed.scenario.devices.nic import Nic
from testbed.scenario.devices.switch import Switch
from testbed.scenario.document import Document
from testbed.scenario.reference.keys import Key, Shape, keys_of
from testbed.scenario.reference.page import default_in_words, values_in_words
from testbed.scenario.topology.links import Link, Network
from testbed.scenario.traffic.sections import KINDS
from testbed.scenario.traffic.workload import Workload
from testbed.scenario.values.fields import MAYBE_LIST, MAYBE_MAPPING, Section
from testbed.scenario.volumes import Folder

Schema = dict[str, Any]


def build() -> Schema:
    """Draft 7, the latest that editors all know."""
    top: Schema = _section(Document) | {"type": "object"}
    # An override requires no key: what it leaves out comes from `switch` or `nic`.
    partial = [_section(section, is_partial=True) for section in (Switch, Nic)]
    top["properties"]["overrides"]["additionalProperties"] = {"anyOf": partial}
    return {"$schema": "http://json-schema.org/draft-07/schema#", "title": "RoCE testbed scenario", **top}


def as_text() -> str:
    return json.dumps(build(), indent=1) + "\n"


def _section(section: type[Section], is_partial: bool = False) -> Schema:
    keys = keys_of(section)
    required = [name for name, key in keys.items() if key.is_required and not is_partial]
    properties = {name: _property(key, is_partial) for name, key in keys.items()}
    # A heading with all its lines commented out is empty.
    schema = {"type": "object" if required else ["object", "null"], "properties": properties}
    return schema | {"additionalProperties": False} | ({"required": required} if required else {})


def _property(key: Key, is_partial: bool) -> Schema:
    schema = _value(key.shape, is_partial)
    marks = next(info for name, info in key.owner.model_fields.items() if key.name in (name, info.alias)).metadata
    if key.takes_null or MAYBE_LIST in marks or MAYBE_MAPPING in marks or key.name == "description":
        schema = _or(schema, {"type": "null"})
    default = default_in_words(key)
    text = re.sub(r"\[([^]]*)\]\([\w.#-]*\)", r"\1", key.description)  # links to the docs would not work in an editor
    text += f"\n\nValues: {values_in_words(key.shape)}." + (f" Default: {default}." if default else "")
    about = {"description": text.replace("`", ""), "markdownDescription": text}
    return about | ({} if key.default is None else {"default": key.default}) | schema


def _value(shape: Shape, is_partial: bool) -> Schema:
    # To YAML 1.1, on and off are booleans. The kit takes them either way.
    words = [*shape.words, *(word == "on" for word in shape.words if word in ("on", "off"))]
    if shape.section is Workload:
        return _workload()
    if shape.section:
        schema = _section(shape.section, is_partial)
        if shape.section is Link:
            pair = _value(keys_of(Link)["between"].shape, is_partial)
            schema = _or(schema, pair | {"minItems": 2, "maxItems": 2})
        if shape.section is Folder:
            schema = _or(schema, _value(keys_of(Folder)["path"].shape, is_partial))
        if shape.section is Network:
            schema = _or(schema, _value(keys_of(Network)["switches"].shape, is_partial))
    elif shape.items:
        schema = {"type": "array", "items": _value(shape.items, is_partial)}
    elif shape.values:
        schema = {"type": "object", "additionalProperties": _value(shape.values, is_partial)}
        if shape.numbered:
            schema["propertyNames"] = {"enum": [*map(str, shape.numbered), *shape.numbered]}
    elif shape.plain and shape.plain.words:
        schema = shape.plain.schema
    else:
        return {"enum": words}
    return _or(schema, {"enum": words}) if words else schema


def _or(schema: Schema, other: Schema) -> Schema:
    if "type" in schema and other == {"type": "null"}:
        types = schema["type"] if isinstance(schema["type"], list) else [schema["type"]]
        return schema | {"type": list(dict.fromkeys([*types, "null"]))}
    return {"anyOf": [*schema.get("anyOf", [schema]), other]}


def _workload() -> Schema:
    """A workload's `kind` decides which keys it has."""
    common = _section(Workload)
    del common["additionalProperties"]
    cases = [
        {"if": {"properties": {"kind": {"enum": keys_of(each)["kind"].shape.words}}, "required": ["kind"]}}
        | {"then": _section(each)}
        for each in dict.fromkeys(KINDS.values())
    ]
    return common | {"allOf": cases}
