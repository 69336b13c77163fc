# ruff: noqa: ANN401
"""Clients of Flight SQL: Apache's ADBC driver, and `pyarrow.flight` for single calls."""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa
from adbc_driver_flightsql import dbapi
from pyarrow import flight

from servers.rest import TOKEN

Field = str | bytes | int | None


def connect(url: str, token: str = TOKEN, options: Mapping[str, str] | None = None) -> Any:
    header = {"adbc.flight.sql.authorization_header": f"Bearer {token}"}
    return dbapi.connect(url, db_kwargs={**header, **(options or {})}, autocommit=True)


def rows(connection: Any, sql: str, *values: object) -> list[tuple[Any, ...]]:
    with connection.cursor() as cursor:
        return list(cursor.execute(sql, values).fetchall())


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def message(*fields: Field) -> bytes:
    """The protobuf message with these fields, numbered from 1."""
    encoded = b""
    for number, field in enumerate(fields, 1):
        if isinstance(field, int):
            encoded += varint(number << 3) + varint(field)
        elif field is not None:
            content = field.encode() if isinstance(field, str) else field
            encoded += varint(number << 3 | 2) + varint(len(content)) + content
    return encoded


def fields_of(encoded: bytes) -> dict[int, Any]:
    """A protobuf message's numbers and byte strings."""
    rest, fields = iter(encoded), dict[int, Any]()

    def number() -> int:
        byte = next(rest)
        return byte if byte < 128 else byte & 127 | number() << 7

    for key in rest:
        fields[key >> 3] = bytes(next(rest) for _ in range(number())) if key & 7 else number()
    return fields


def command(name: str, *fields: Field) -> bytes:
    return message(f"type.googleapis.com/arrow.flight.protocol.sql.{name}", message(*fields))


def descriptor(name: str, *fields: Field) -> Any:
    return flight.FlightDescriptor.for_command(command(name, *fields))


class Calls:
    """One connection."""

    def __init__(
        self, url: str, token: str = TOKEN, timeout: float = 300, middleware: Any = None
    ) -> None:
        self.client = flight.connect(url, middleware=middleware)
        headers = [(b"authorization", f"Bearer {token}".encode())]
        self.options = flight.FlightCallOptions(timeout=timeout, headers=headers)

    def info(self, name: str, *fields: Field) -> Any:
        return self.client.get_flight_info(descriptor(name, *fields), self.options)

    def query(self, sql: str) -> Any:
        return self.info("CommandStatementQuery", sql)

    def open(self, info: Any) -> Any:
        return self.client.do_get(info.endpoints[0].ticket, self.options)

    def fetch(self, info: Any) -> list[tuple[Any, ...]]:
        table = self.open(info).read_all()
        assert table.schema.equals(info.schema, check_metadata=True)
        return [tuple(row.values()) for row in table.to_pylist()]

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        return self.fetch(self.query(sql))

    def put(self, name: str, *fields: Field, values: Any = None) -> dict[int, Any]:
        values = pa.record_batch([], pa.schema([])) if values is None else values
        writer, reader = self.client.do_put(descriptor(name, *fields), values.schema, self.options)
        with writer:
            writer.write(values)
            writer.done_writing()
            answer = reader.read()
        return fields_of(answer.to_pybytes() if answer else b"")

    def hold_upload(self, modes: bytes, table: str) -> None:
        """Sends a row to ingest, and waits for an answer without ending the upload."""
        target = descriptor("CommandStatementIngest", modes, table)
        values = pa.record_batch({"n": [1]})
        writer, reader = self.client.do_put(target, values.schema, self.options)
        with writer:
            writer.write(values)
            reader.read()

    def act(self, name: str, body: bytes = b"") -> bytes:
        results = self.client.do_action(flight.Action(name, body), self.options)
        return b"".join(result.body.to_pybytes() for result in results)

    def prepare(self, sql: str) -> tuple[bytes, Any, Any]:
        """The handle, and the schemas of the result and the parameters."""
        request = command("ActionCreatePreparedStatementRequest", sql)
        result = fields_of(fields_of(self.act("CreatePreparedStatement", request))[2])
        columns, parameters = (
            pa.ipc.read_schema(pa.py_buffer(result[key])) if key in result else None
            for key in (2, 3)
        )
        return result[1], columns, parameters

    def close(self) -> None:
        self.client.close()
