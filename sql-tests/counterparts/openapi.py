"""Holds recorded REST traffic to the protocol's OpenAPI file: `openapi.py SPEC TRAFFIC`.

It judges every answer of our server, and the requests of our client. The file's schemas allow any
key and require almost none, so a key that they don't declare counts as a fault too.
"""

import json
import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs

import yaml
from jsonschema import Draft202012Validator

Json = Any

# Where the file differs from what Java sends and expects, we follow Java.
SNAPSHOT_FIELDS = {
    "commitIdentifier": "integer",
    "baseManifestListSize": "integer",
    "deltaManifestListSize": "integer",
    "changelogManifestListSize": "integer",
    "nextRowId": "integer",
    "properties": "object",
    "writerVersion": "string",
    "operation": "string",
}
JAVA_FIELDS = {
    "Snapshot": SNAPSHOT_FIELDS,
    "GetTableDataTokenResponse": {"expiresAtMillis": "integer"},
}


def tightened(spec: Json) -> Json:
    for name, schema in spec["components"]["schemas"].items():
        for field, kind in JAVA_FIELDS.get(name, {}).items():
            schema["properties"][field] = {"type": kind}
        if "nextPageToken" in schema.get("properties", {}):
            schema["properties"]["nextPageToken"] = {"type": ["string", "null"]}
        if "properties" in schema and not name.startswith("Base"):
            schema["additionalProperties"] = False
    return spec


def operation_of(spec: Json, method: str, path: str) -> tuple[str, Json]:
    # Of two templates that match, the one with fewer parameters is meant.
    for template in sorted(spec["paths"], key=lambda template: template.count("{")):
        operation = spec["paths"][template].get(method.lower())
        if operation and re.fullmatch(re.sub(r"\{\w+\}", "[^/]+", template), path):
            return f"{method} {template}", operation
    return f"{method} {path}", None


def violations(spec: Json, part: Json, message: Json) -> Iterator[str]:
    if "$ref" in part:
        part = spec["components"]["responses"][part["$ref"].rpartition("/")[2]]
    if schema := part.get("content", {}).get("application/json", {}).get("schema"):
        validator = Draft202012Validator({**schema, "components": spec["components"]})
        for error in validator.iter_errors(message):
            yield f"{error.json_path}: {error.message[:200]}"


def faults(spec: Json, operation: Json, exchange: Json) -> Iterator[str]:
    if exchange["client"].startswith("paimon-sql"):
        known = {parameter.get("name") for parameter in operation.get("parameters", [])}
        for name in parse_qs(exchange["target"].partition("?")[2]).keys() - known:
            yield f"request: unknown parameter {name}"
        for fault in violations(spec, operation.get("requestBody", {}), exchange["request"]):
            yield f"request {fault}"
    error = {"schema": {"$ref": "#/components/schemas/ErrorResponse"}}
    responses = {str(status): response for status, response in operation["responses"].items()}
    response = responses.get(str(exchange["status"]), {"content": {"application/json": error}})
    for fault in violations(spec, response, exchange["response"]):
        yield f"response {fault}"


def main(spec_file: str, traffic_file: str) -> int:
    spec = tightened(yaml.safe_load(Path(spec_file).read_text()))
    seen: Counter[str] = Counter()
    found: Counter[str] = Counter()
    for line in Path(traffic_file).read_text().splitlines():
        exchange = json.loads(line)
        name, operation = operation_of(spec, exchange["method"], exchange["target"].split("?")[0])
        if operation:
            seen[name] += 1
            found.update(f"{name}: {fault}" for fault in faults(spec, operation, exchange))
        else:
            found[f"{name}: no such operation"] += 1
    for fault, count in found.most_common():
        print(f"{count} x {fault}")
    print(f"{seen.total()} exchanges of {len(seen)} operations, {found.total()} faults")
    return 1 if found or not seen else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
