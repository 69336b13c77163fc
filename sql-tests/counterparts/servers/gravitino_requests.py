"""Checks the requests of Gravitino's API, and spells each as SQL.

An object must have the fields that the OpenAPI files require, and none that they don't list. The
other rules are those of the server's Paimon catalog.
"""

import re
from collections.abc import Mapping
from typing import Any

Json = Any

NAME = re.compile(r"\w[\w/=-]{0,63}")
RESERVED = {"comment", "owner", "bucket", "bucket-key", "primary-key", "partition"}
PRIMITIVES = {
    "boolean|float|double|date|string": r"\g<0>",
    "byte": "TINYINT",
    "short": "SMALLINT",
    "integer": "INT",
    "long": "BIGINT",
    "binary": "BYTES",
    r"decimal\(\d+,\d+\)|(char|varchar|time|timestamp)\(\d+\)": r"\g<0>",
    r"fixed(\(\d+\))": r"BINARY\1",
    r"timestamp_tz(\(\d+\))": r"TIMESTAMP_LTZ\1",
}


class RequestError(Exception):
    def __init__(self, message: str, status: int = 400) -> None:
        super().__init__(message)
        self.status = status


def require(holds: object, message: str) -> None:
    if not holds:
        raise RequestError(message)


def check(value: Json, required: Mapping[str, type], **optional: type) -> None:
    require(isinstance(value, dict), f"{value} is no object")
    for key, kind in required.items():
        require(isinstance(value.get(key), kind), f"{key} is missing from {value}")
    for key in value.keys() - required.keys():
        require(key in optional, f"{key} is unknown in {value}")
        require(value[key] is None or isinstance(value[key], optional[key]), f"{key} is mistyped")


def name(text: str) -> str:
    return "`" + text.replace("`", "``") + "`"


def new_name(text: str) -> str:
    require(NAME.fullmatch(text), f"The name '{text}' is illegal")
    return name(text)


def literal(text: str) -> str:
    require(isinstance(text, str), f"{text} is no string")
    return "'" + text.replace("'", "''") + "'"


def field_name(path: Json) -> str:
    require(isinstance(path, list) and len(path) == 1, f"{path} is nested, or no field name")
    return name(path[0])


def comment(holder: Json) -> str:
    return f" COMMENT {literal(holder['comment'])}" if holder.get("comment") else ""


def properties(pairs: Mapping[str, str] | None) -> str:
    spelled = ", ".join(
        f"{literal(key)} = {literal(value)}" for key, value in (pairs or {}).items()
    )
    return f" WITH ({spelled})" if spelled else ""


def data_type(value: Json, nullable: bool | None = None) -> str:
    suffix = " NOT NULL" if nullable is False else ""
    match value:
        case str():
            for pattern, spelling in PRIMITIVES.items():
                if found := re.fullmatch(pattern, value):
                    return found.expand(spelling) + suffix
        case {"type": "list"}:
            check(value, {"type": str, "elementType": object}, containsNull=bool)
            return f"ARRAY<{data_type(value['elementType'], value.get('containsNull'))}>{suffix}"
        case {"type": "map"}:
            required = {"type": str, "keyType": object, "valueType": object}
            check(value, required, valueContainsNull=bool)
            values = data_type(value["valueType"], value.get("valueContainsNull"))
            return f"MAP<{data_type(value['keyType'])}, {values}>{suffix}"
        case {"type": "struct"}:
            check(value, {"type": str, "fields": list})
            fields = (column(field).replace(" COMMENT ", " ", 1) for field in value["fields"])
            return f"ROW<{', '.join(fields)}>{suffix}"
        case {"type": "external", "catalogString": str(text)} if text.startswith("MULTISET<"):
            return text + suffix
    raise RequestError(f"Paimon does not support the type {value}")


def column(value: Json) -> str:
    check(value, {"name": str, "type": object}, comment=str, nullable=bool)
    spelled = data_type(value["type"], value.get("nullable"))
    return f"{name(value['name'])} {spelled}{comment(value)}"


def create_schema(body: Json) -> str:
    check(body, {"name": str}, comment=str, properties=dict)
    tail = comment(body) + properties(body.get("properties"))
    return f"CREATE DATABASE {new_name(body['name'])}{tail}"


def create_table(schema: str, body: Json) -> str:
    lists = {"partitioning": list, "indexes": list}
    required = {"name": str, "columns": list}
    check(body, required, comment=str, properties=dict, distribution=dict, **lists)
    options = dict(body.get("properties") or {})
    require(not RESERVED & options.keys(), "Properties are reserved and cannot be set")
    elements = [column(value) for value in body["columns"]]
    for index in body.get("indexes") or []:
        check(index, {"indexType": str, "fieldNames": list}, name=str)
        require(index["indexType"] == "primary_key", "Paimon only supports primary key Index")
        keys = ", ".join(map(field_name, index["fieldNames"]))
        elements.append(f"PRIMARY KEY ({keys}) NOT ENFORCED")
    partitions = []
    for partition in body.get("partitioning") or []:
        check(partition, {"strategy": str, "fieldName": list})
        require(partition["strategy"] == "identity", "Paimon only supports identity partitions")
        partitions.append(field_name(partition["fieldName"]))
    if distribution := body.get("distribution"):
        options |= bucket_options(distribution)
    tail = comment(body) + (f" PARTITIONED BY ({', '.join(partitions)})" if partitions else "")
    table = f"{name(schema)}.{new_name(body['name'])}"
    return f"CREATE TABLE {table} ({', '.join(elements)}){tail}{properties(options)}"


def bucket_options(distribution: Json) -> dict[str, str]:
    check(distribution, {"number": int, "funcArgs": list}, strategy=str)
    number, fields = distribution["number"], distribution["funcArgs"]
    require(distribution.get("strategy") in ("hash", None), "Paimon only supports HASH")
    require(number > 0 or number == -1, "Paimon bucket number must be positive or AUTO")
    require(number > 0 or not fields, "Cannot define 'bucket-key' with bucket = -1")
    for field in fields:
        check(field, {"type": str, "fieldName": list})
        require(field["type"] == "field", "Paimon bucket keys must be plain column references")
    keys = ",".join(field["fieldName"][0] for field in fields)
    return {"bucket": str(number)} | ({"bucket-key": keys} if keys else {})


def position(value: Json) -> str:
    match value:
        case "first":
            return " FIRST"
        case "default" | None:
            return ""
    check(value, {"after": str})
    return f" AFTER {name(value['after'])}"


def table_update(update: Json, types: dict[str, str]) -> str:
    """What follows `ALTER TABLE name`. `types` has each column's type, and is kept up to date."""

    def given(**fields: type) -> None:
        check(update, {"@type": str, **fields})

    match update.get("@type"):
        case "setProperty":
            given(property=str, value=str)
            require(update["property"] not in RESERVED, "The property is reserved")
            return f"SET ({literal(update['property'])} = {literal(update['value'])})"
        case "removeProperty":
            given(property=str)
            return f"RESET ({literal(update['property'])})"
        case "addColumn":
            required = {"@type": str, "fieldName": list, "type": object}
            check(update, required, comment=str, nullable=bool, position=object)
            spelled = data_type(update["type"], update.get("nullable")) + comment(update)
            place = position(update.get("position"))
            return f"ADD {field_name(update['fieldName'])} {spelled}{place}"
        case "deleteColumn":
            check(update, {"@type": str, "fieldName": list}, ifExists=bool)
            return f"DROP {field_name(update['fieldName'])}"
        case "renameColumn":
            given(oldFieldName=list, newFieldName=str)
            return f"RENAME {field_name(update['oldFieldName'])} TO {name(update['newFieldName'])}"
    target, tail = field_name(update.get("fieldName")), ""
    match update["@type"]:
        case "updateColumnType":
            given(fieldName=list, newType=object)
            types[target] = data_type(update["newType"])
        case "updateColumnNullability":
            given(fieldName=list, nullable=bool)
            suffix = "" if update["nullable"] else " NOT NULL"
            types[target] = types[target].removesuffix(" NOT NULL") + suffix
        case "updateColumnComment":
            given(fieldName=list, newComment=str)
            tail = f" COMMENT {literal(update['newComment'])}"
        case "updateColumnPosition":
            given(fieldName=list, newPosition=object)
            tail = position(update["newPosition"])
        case other:
            raise RequestError(f"Paimon does not support the table change {other}")
    return f"MODIFY {target} {types[target]}{tail}"


def view_definition(body: Json, **required: type) -> str:
    """What follows `CREATE VIEW name`."""
    optional = {"comment": str, "columns": list} | ({"properties": dict} if "name" in body else {})
    check(body, {"representations": list, **required}, **optional)
    for text in body["representations"]:
        check(text, {"type": str, "dialect": str, "sql": str})
        require(text["type"] == "sql", "The representation is not SQL")
    texts = {text["dialect"]: text["sql"] for text in body["representations"]}
    require("query" in texts, "A Paimon view needs the dialect query")
    names = ", ".join(name(value["name"]) for value in body["columns"] if column(value))
    return f"({names}){comment(body)} AS {texts['query']}"
