"""Checks nnc's own .fbs against the module that LiteRT generates from the whole schema."""

import re
from pathlib import Path

from ai_edge_litert import schema_py_generated as schema

SLOTS = {"bool": "Bool", "byte": "Int8", "ubyte": "Uint8", "int": "Int32", "uint": "Uint32"}
SLOTS |= {"ulong": "Uint64", "float": "Float32"}
ELEMENT_BYTES = {"ubyte": 1, "ushort": 2, "int": 4, "float": 4, "long": 8}


class Recorder:
    """Stands for a FlatBuffers builder, and gives back what it is asked to do."""

    def __getattr__(self, method):
        def record(*arguments):
            self.call = (method, *arguments)

        return record

    def of(self, function):
        getattr(schema, function)(self, 0)
        return self.call


def enum_faults(text):
    for name, members in re.findall(r"(?:enum|union) (\w+)[^{]*\{([^}]*)\}", text):
        number = 0 if f"union {name} " in text else -1
        for member, given in re.findall(r"(\w+)(?: = (\d+))?", members):
            number = int(given) if given else number + 1
            if getattr(getattr(schema, name), member) != number:
                yield f"{name}.{member} is not {number}"


def field_faults(text):
    slots = SLOTS | {name: SLOTS[base] for name, base in re.findall(r"enum (\w+) : (\w+)", text)}
    unions = re.findall(r"union (\w+)", text)
    for table, fields in re.findall(r"table (\w+) \{([^}]*)\}", text):
        slot = -1
        for name, kind, default, unread in re.findall(
            r"(\w+):(\S+?)(?: = (\w+))?( \(deprecated\))?;", fields
        ):
            slot += 2 if kind in unions else 1
            if unread or name.startswith("unused"):
                continue
            field = name.title().replace("_", "")
            value = 1 if default == "true" else int(default or 0)
            expected = (f"Prepend{slots.get(kind, 'UOffsetTRelative')}Slot", slot, 0, value)
            if Recorder().of(f"{table}Add{field}") != expected:
                yield f"{table}.{name} is not {expected}"
            if kind.startswith("[") and Recorder().of(f"{table}Start{field}Vector")[
                1
            ] != ELEMENT_BYTES.get(kind[1:-1], 4):
                yield f"{table}.{name} is not a {kind}"


def faults():
    text = re.sub(r"//.*", "", Path("importers/tflite/schema.fbs").read_text())
    return [*enum_faults(text), *field_faults(text)]
