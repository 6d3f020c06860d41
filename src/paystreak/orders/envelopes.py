"""One message's bytes as the fields of a basket or of an order line, out of any envelope.

The envelopes are those of Kafka Connect, {"schema": ..., "payload": ...}, and of Debezium,
{"op": ..., "before": ..., "after": ...}, with or without a Schema Registry frame around them.
"""

from __future__ import annotations

import json
import re
from typing import Any

from paystreak.model.repeats import REMOVED_ROW, VERSION

KIND = "\0kind"
"""A field for the kind of a message that is more than a plain order."""
DELETION = "deletion"
"""The kind of a change that deletes a row, which may be an order or a line."""
BEFORE = "\0before"
"""A field for the fields that a row had before it was changed."""

_FRAME = 5  # A zero and the schema's id.
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_OUTER = frozenset(["payload", "op", "__deleted"])

# An object is read as its pairs, since an item may repeat. A fraction keeps its digits as text.
_decode = json.JSONDecoder(object_pairs_hook=tuple, parse_float=str, parse_constant=str).raw_decode


def fields_of(message: bytes) -> dict[str, Any]:
    """A message's fields, in which any `items` are (item, value) pairs. Raises ValueError."""
    fields = _fields(_decoded(message))
    if not _OUTER.isdisjoint(fields):
        fields = _unwrapped(fields)
    items = fields.get("items")
    if type(items) is str and KIND in fields and items.startswith(("{", "[")):
        items = fields["items"] = _decoded(items.encode())  # A database's column of JSON.
    if type(items) is list and all(type(item) in (str, int) for item in items):
        fields["items"] = tuple((str(item), 1) for item in items)
    return fields


def is_enveloped(record: dict[str, Any]) -> bool:
    """Whether a record, as plain mappings, is one of the envelopes."""
    return "payload" in record or "__deleted" in record or ("op" in record and "after" in record)


def tombstone(key: bytes) -> bytes:
    """The message that a Kafka tombstone with this key stands for."""
    text = (key[_FRAME:] if key.startswith(b"\0") else key).strip()
    if text.startswith(b"{"):
        return b'{"op": "tombstone", "after": null, "before": %b}' % text
    id = text.decode(errors="replace").strip('"')
    return json.dumps({"id": id, "status": "deleted", "items": {}}).encode()


def _decoded(message: bytes) -> Any:
    if message.startswith(b"\0") and len(message) >= _FRAME:
        message = message[_FRAME:]
        if not message.lstrip().startswith(b"{"):
            raise ValueError(
                "it is Avro or Protobuf in a Schema Registry frame, and only JSON is read:"
                " have the producer write JSON or JSON Schema"
            )
    try:
        text = message.decode().strip(" \t\r\n\ufeff")
        pairs, end = _decode(text)
        if end < len(text):
            raise json.JSONDecodeError("Extra data", text, end)
        if "\\" in text and _SURROGATE.search(text):
            json.dumps(pairs, ensure_ascii=False).encode()
    except UnicodeDecodeError:
        raise ValueError("it is not UTF-8 text") from None
    except UnicodeEncodeError:
        raise ValueError("it holds half of a surrogate pair, which is not text") from None
    except json.JSONDecodeError as error:
        raise ValueError(f"it is not JSON ({error.msg} at character {error.pos + 1})") from None
    except ValueError:
        raise ValueError("it holds a number with thousands of digits") from None
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    return pairs


def _fields(pairs: Any) -> dict[str, Any]:
    """The fields of an object, or none if it is not one or has two lists of items."""
    fields = dict(pairs) if type(pairs) is tuple else {}
    is_doubled = 0 < len(fields) < len(pairs) and [name for name, _ in pairs].count("items") > 1
    return {} if is_doubled else fields


def _unwrapped(fields: dict[str, Any]) -> dict[str, Any]:
    fields = _payload(fields)
    if "op" in fields and "after" in fields and "items" not in fields:
        kinds = {"d": DELETION, "tombstone": REMOVED_ROW} | dict.fromkeys("cru", VERSION)
        if (kind := kinds.get(str(fields["op"]))) is None:
            raise ValueError(f"its change, {fields['op']!r}, is not that of one row")
        row = _payload(_fields(fields.get("after" if kind == VERSION else "before")))
        fields = row | {KIND: kind, BEFORE: _fields(fields.get("before"))}
    elif "__deleted" in fields:
        fields[KIND] = DELETION if fields["__deleted"] in (True, "true") else VERSION
    return fields


def _payload(fields: dict[str, Any]) -> dict[str, Any]:
    is_wrapped = "payload" in fields and fields.keys() <= {"schema", "payload"}
    return _fields(fields["payload"]) if is_wrapped else fields
