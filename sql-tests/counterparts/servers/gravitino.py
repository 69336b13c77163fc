"""A stand-in for Gravitino, which has no server that the suite can install.

It has one metalake. Like the real server, it passes each request on to the Paimon catalog behind
the catalog that is named. Here paimon-sql opens that catalog.
"""

import json
import re
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

from engines.ours import Ours
from engines.process import EngineError
from servers import gravitino_requests as sql
from servers.gravitino_requests import Json, RequestError, check, name, require
from servers.process import HOST

MEDIA_TYPE = "application/vnd.gravitino.v1+json"
METALAKE = "the_lake"
TOKEN = "gravitino-s3cret"
AUDIT = {"creator": "anonymous"}
ERROR_CODES = {400: 1001, 401: 1011, 403: 1008, 404: 1003, 405: 1006, 409: 1004}
HIDDEN = ("jdbc-user", "jdbc-password")


@dataclass
class Catalog:
    provider: str
    properties: Mapping[str, str]
    backend: Ours | None = None


@dataclass
class Gravitino:
    port: int = 0
    catalogs: dict[str, Catalog] = field(default_factory=dict)
    # The method, path and body of each request.
    requests: list[tuple[str, str, Json]] = field(default_factory=list)
    forbidden_tables: set[str] = field(default_factory=set)
    lock: threading.Lock = field(default_factory=threading.Lock)

    def metalake_options(self) -> dict[str, str]:
        address = {"uri": f"http://{HOST}:{self.port}", "metalake": METALAKE}
        return {"metastore": "gravitino", **address, "gravitino.token": TOKEN}

    def describe(self, catalog: str) -> Json:
        found = self.catalogs[catalog]
        shown = {key: value for key, value in found.properties.items() if key not in HIDDEN}
        facts = {"name": catalog, "type": "relational", "provider": found.provider}
        return {**facts, "properties": shown, "audit": AUDIT}

    def answer(self, method: str, path: list[str], query: Mapping[str, str], body: Json) -> Json:
        if path[:3] != ["api", "metalakes", METALAKE]:
            raise RequestError("Metalake does not exist", 404)
        match method, path[3:]:
            case "GET", ["catalogs"] if query == {"details": "true"}:
                return {"catalogs": list(map(self.describe, self.catalogs))}
            case "GET", ["catalogs", catalog] if catalog in self.catalogs:
                return {"catalog": self.describe(catalog)}
            case "GET", ["objects", "catalog", catalog, "credentials"] if catalog in self.catalogs:
                given = self.catalogs[catalog].properties
                info = {key: given[key] for key in HIDDEN if key in given}
                kind = {"credentialType": "jdbc-user-password", "expireTimeInMs": 0}
                return {"credentials": [{**kind, "credentialInfo": info}] if info else []}
            case _, ["catalogs", _, "schemas", _, "tables", table] if (
                table in self.forbidden_tables
            ):
                raise RequestError(f"User is not authorized to load table {table}", 403)
            case _, ["catalogs", catalog, "schemas", *rest] if catalog in self.catalogs:
                if backend := self.catalogs[catalog].backend:
                    return in_catalog(backend, method, rest, query, body)
        raise RequestError(f"{'/'.join(path[3:])} does not exist", 404)


def in_catalog(
    backend: Ours, method: str, path: list[str], query: Mapping[str, str], body: Json
) -> Json:
    def names(statement: str) -> list[str]:
        return [row[0] for row in backend.sql(statement)]

    def listing(found: list[str]) -> Json:
        return {"identifiers": [{"namespace": [METALAKE], "name": each} for each in found]}

    def tables(schema: str) -> list[str]:
        views = names(f"SHOW VIEWS FROM {name(schema)}")
        return [each for each in names(f"SHOW TABLES FROM {name(schema)}") if each not in views]

    entry = ".".join(map(name, path[::2]))
    match method, path:
        case "GET", []:
            return listing(names("SHOW DATABASES"))
        case "POST", []:
            backend.sql(sql.create_schema(body))
        case "GET", [schema]:
            facts = {row[0]: row[1] for row in backend.sql(f"DESCRIBE DATABASE EXTENDED {entry}")}
            pairs = {key[7:]: value for key, value in facts.items() if key.startswith("option:")}
            text = None if facts["comment"] in ("", "(empty)") else facts["comment"]
            return {"schema": {"name": schema, "comment": text, "properties": pairs}}
        case "PUT", [_]:
            raise RequestError("AlterSchema is unsupported now for Paimon Catalog.", 405)
        case "DELETE", [_]:
            cascade = "CASCADE" if query.get("cascade") == "true" else ""
            backend.sql(f"DROP DATABASE {entry} {cascade}")
        case "GET", [schema, "tables"]:
            return listing(tables(schema))
        case "POST", [schema, "tables"]:
            backend.sql(sql.create_table(schema, body))
        case "GET", [schema, "tables", table] if table in tables(schema):
            return {"table": {"name": table, "audit": AUDIT}}
        case "PUT", [_, kind, _]:
            alter(backend, kind[:-1], entry, body)
        case "DELETE", [_, "tables", _]:
            if query != {"purge": "true"}:
                raise RequestError("Paimon dropTable is unsupported; use purgeTable", 405)
            backend.sql(f"DROP TABLE {entry}")
        case "POST", [_, "views"]:
            definition = sql.view_definition(body, name=str)
            backend.sql(f"CREATE VIEW {entry}.{sql.new_name(body['name'])} {definition}")
        case "DELETE", [_, "views", _]:
            backend.sql(f"DROP VIEW {entry}")
        case _:
            raise RequestError(f"{entry} does not exist", 404)
    return {"dropped": True} if method == "DELETE" else {}


def alter(backend: Ours, kind: str, entry: str, body: Json) -> None:
    check(body, {"updates": list})
    columns = backend.sql(f"DESCRIBE {entry}")
    types = {name(row[0]): row[1] + " NOT NULL" * (row[2] == "FALSE") for row in columns}
    for update in body["updates"]:
        if update.get("@type") == "rename":
            check(update, {"@type": str, "newName": str})
            require(len(body["updates"]) == 1, "A rename cannot be combined with other changes")
            backend.sql(f"ALTER {kind} {entry} RENAME TO {sql.new_name(update['newName'])}")
        elif kind == "view":
            require(update.get("@type") == "replaceView", "The view change is unknown")
            definition = sql.view_definition(update, **{"@type": str})
            backend.sql(f"CREATE OR REPLACE VIEW {entry} {definition}")
        else:
            backend.sql(f"ALTER TABLE {entry} {sql.table_update(update, types)}")


def status_of(error: Exception) -> int:
    if isinstance(error, RequestError):
        return error.status
    message = str(error).splitlines()[0]
    if re.search("already exists|still holds", message):
        return 409
    return 404 if "does not exist" in message else 400


@contextmanager
def start() -> Iterator[Gravitino]:
    state = Gravitino()

    class Handler(BaseHTTPRequestHandler):
        def answer(self) -> Json:
            content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if self.headers["Authorization"] != f"Bearer {TOKEN}":
                raise RequestError("The provided credentials did not support", 401)
            require(self.headers["Accept"] == MEDIA_TYPE, "The API version is missing")
            require(not content or self.headers["Content-Type"] == "application/json", "Not JSON")
            url, body = urlsplit(self.path), json.loads(content or "null")
            path = [unquote(part) for part in url.path.split("/")[1:]]
            with state.lock:
                state.requests.append((self.command, url.path, body))
                return state.answer(self.command, path, dict(parse_qsl(url.query)), body)

        def serve(self) -> None:
            try:
                status, reply = 200, {"code": 0, **self.answer()}
            except (RequestError, EngineError) as error:
                status = status_of(error)
                kind = type(error).__name__
                reply = {"code": ERROR_CODES[status], "type": kind, "message": str(error)}
            self.send_response(status)
            self.send_header("Content-Type", MEDIA_TYPE)
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

        do_GET = do_POST = do_PUT = do_DELETE = serve

        def log_message(self, *_: object) -> None:
            pass

    with ThreadingHTTPServer((HOST, 0), Handler) as server:
        state.port = server.server_port
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield state
        finally:
            server.shutdown()
