"""What stands around our REST server's catalog: tokens, limits, TLS, shutdown and failover."""

import os
import re
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from itertools import chain
from threading import Event

import pytest

from engines.process import EngineError
from servers import rest
from servers.process import HOST, free_port, is_listening

TOKENS = """
[[token]]
secret = "reader"
read-only = true

[[token]]
secret-env = "SALES_TOKEN"
databases = ["sales"]
"""


def test_tokens_are_limited_to_reading_and_to_databases(tmp_path, monkeypatch):
    (tmp_path / "tokens.toml").write_text(TOKENS)
    monkeypatch.setenv("SALES_TOKEN", "seller")
    with (
        rest.start(tmp_path / "w", "--tokens", tmp_path / "tokens.toml") as server,
        rest.session(rest.options(server.url)) as owner,
        rest.session(rest.options(server.url, "reader")) as reader,
        rest.session(rest.options(server.url, "seller")) as seller,
    ):
        owner.sql("CREATE TABLE t AS SELECT 1 AS n")
        owner.sql("CREATE TABLE f WITH ('type' = 'format-table') AS SELECT 1 AS n")
        seller.sql("CREATE DATABASE sales")
        seller.sql("CREATE TABLE sales.t AS SELECT 2 AS n")
        assert seller.sql("SHOW DATABASES") == [("sales",)]
        assert len(rest.request(server.url, "GET", "tables", token="seller")[1]["tables"]) == 1
        assert reader.read("default.t") == reader.read("default.f") == [("1",)]
        path = f"'{tmp_path}/w/default.db/f'"
        for session, statement, reason in [
            (reader, "INSERT INTO t VALUES (3)", "refused: this token only reads"),
            (reader, "INSERT INTO f VALUES (3)", "only reads"),
            (reader, "COPY t TO 'pvfs://lake/default/f/a.csv'", "only reads"),
            (reader, "CALL sys.create_tag('t', 'v1')", "only reads"),
            (reader, "DROP TABLE t", "only reads"),
            (seller, "SELECT * FROM `default`.t", "does not cover"),
            (seller, "SELECT * FROM 'pvfs://lake/default/f'", "does not cover"),
            (seller, "CREATE DATABASE other", "does not cover"),
            (
                seller,
                f"CREATE TABLE sales.o WITH ('type' = 'object-table', 'path' = {path})",
                "all databases",
            ),
            (seller, f"ALTER TABLE sales.t SET ('data-file.external-paths' = {path})", "all data"),
        ]:
            with pytest.raises(EngineError, match=reason):
                session.sql(statement)
        ours, theirs = ({"database": name, "object": "t"} for name in ("sales", "default"))
        for source, destination in [(ours, theirs), (theirs, ours)]:
            move = {"source": source, "destination": destination}
            assert rest.request(server.url, "POST", "tables/rename", move, "seller")[0] == 403
        assert owner.read("default.t") == owner.read("default.f") == [("1",)]
        assert rest.request(server.url, "GET", "databases", token="wrong")[0] == 401
        assert rest.request(server.url, "GET", "/health", token="") == (200, {"status": "ok"})


def test_bad_requests_get_the_protocols_errors(tmp_path):
    tables, name = "databases/default/tables", {"database": "default", "object": "t"}
    column = {"id": 0, "name": "n", "type": "INT"}

    def table(**schema):
        return {"identifier": name, "schema": {"fields": [column], **schema}}

    with rest.start(tmp_path, "--max-request-size", "64K") as server:
        for status, method, path, body in [
            (400, "POST", "databases", b"{"),
            (400, "POST", "databases", b"\xff"),
            (400, "POST", "databases", b"[" * 50_000),
            (400, "POST", "databases", {"name": 1}),
            (413, "POST", "databases", b" " * 5_000_000),
            (400, "GET", "databases?maxResults=-1", None),
            (400, "GET", "databases?databaseNamePattern=%25a", None),
            (400, "GET", "databases/%ff", None),
            (404, "GET", "databases/%00", None),
            (404, "PUT", "databases", None),
            (404, "GET", "/v1/other/databases", None),
            (400, "POST", "databases/other/tables", table()),
            (400, "POST", tables, table(fields=[])),
            (400, "POST", tables, table(fields=[column | {"type": "NONSENSE"}])),
            (400, "POST", tables, table(primaryKeys=["missing"])),
            (400, "POST", tables, table(options={"bucket": "many"})),
            (200, "POST", tables, table()),
            (409, "POST", tables, table()),
            (400, "POST", f"{tables}/t", {"changes": [{"action": "unknown"}]}),
            (
                404,
                "POST",
                f"{tables}/t",
                {"changes": [{"action": "dropColumn", "fieldNames": ["x"]}]},
            ),
            (400, "POST", f"{tables}/t/branches", {"branch": "../x"}),
            (400, "POST", f"{tables}/t/tags", {"tagName": "v", "timeRetained": "soon"}),
            (404, "GET", f"{tables}/t%24branch_none", None),
            (501, "POST", "databases/default/functions", {}),
        ]:
            found, answer = rest.request(server.url, method, path, body)
            assert (found, answer.get("code", 200)) == (status, status), (path, answer)


def test_a_full_server_refuses_and_a_stopping_one_finishes(tmp_path):
    with rest.start(tmp_path, "--max-requests", "1") as server:
        address, body = server.url.removeprefix("http://"), b'{"name": "late"}'
        with closing(HTTPConnection(address)) as slow:
            slow.putrequest("POST", "/v1/paimon/databases")
            slow.putheader("Authorization", f"Bearer {rest.TOKEN}")
            slow.putheader("Content-Length", str(len(body)))
            slow.putheader("Expect", "100-continue")
            slow.endheaders()
            # The server asks for the body once the request has its place.
            assert slow.sock.recv(12, socket.MSG_PEEK) == b"HTTP/1.1 100"
            assert rest.request(server.url, "GET", "databases")[0] == 429
            server.process.terminate()
            while is_listening(slow.port):
                time.sleep(0.02)
            slow.send(body)
            assert slow.getresponse().status == 200
        assert server.process.wait() == 0
    with rest.start(tmp_path) as server:
        assert rest.request(server.url, "GET", "databases/late")[0] == 200


def test_tls(tmp_path, monkeypatch):
    certificate, key = rest.certify(tmp_path)
    with rest.start(tmp_path / "w", "--tls-cert", certificate, "--tls-key", key) as server:
        assert server.url.startswith("https://")
        with (
            pytest.raises(EngineError, match="certificate"),
            rest.session(rest.options(server.url)),
        ):
            pass
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        with rest.session(rest.options(server.url)) as ours:
            assert ours.sql("SHOW DATABASES") == [("default",)]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--rest 0.0.0.0:0", "needs a token"),
        ("--rest 0 --token=", "a token is one or more"),
        ("--rest 0 --tokens broken.toml", "line 2 is wrong"),
        ("--rest 0 --tls-cert broken.toml --tls-key broken.toml", "must be PEM files"),
        ("--rest 0 --store postgresql://me:s3cret@{address}/db", "{address}/db: .*refused"),
    ],
)
def test_a_server_that_cannot_start_says_why(tmp_path, flags, message):
    (tmp_path / "broken.toml").write_text('[[token]]\nsecret = "s3cret')
    address = f"{HOST}:{free_port()}"
    command = [os.environ["PAIMON_SQL"], "serve", *flags.format(address=address).split()]
    ended = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert ended.returncode == 2
    assert re.search(message.format(address=address), ended.stderr)
    assert "s3cret" not in ended.stderr


def test_two_servers_lose_no_commit_while_one_is_killed(tmp_path, postgres):
    writers, rounds = 8, 6
    database = postgres.new_database()
    under_way = Event()

    def write(number, sessions):
        """Gives the rows that were acknowledged, and those whose statement failed."""
        acknowledged, failed = [], []
        for n in range(rounds):
            row = (str(number), str(n))
            try:
                sessions[0].sql(f"INSERT INTO t VALUES ({number}, {n})")
                acknowledged.append(row)
            except EngineError:
                failed.append(row)
                sessions.pop(0)
            if n == 1:
                under_way.set()
        return acknowledged, failed

    with ExitStack() as stack, ThreadPoolExecutor(writers) as pool:

        def serve(_):
            return stack.enter_context(rest.start(tmp_path, "--store", postgres.url(database)))

        def connect(server):
            return stack.enter_context(rest.session(rest.options(server.url)))

        # They start together, and so race for the migration.
        survivor, victim = pool.map(serve, range(2))
        ours = connect(survivor)
        ours.sql("CREATE TABLE t (writer INT, n INT) PARTITIONED BY (writer)")
        routes = [[victim, survivor] if number % 2 else [survivor] for number in range(writers)]
        sessions = [[connect(server) for server in route] for route in routes]
        results = pool.map(write, range(writers), sessions)
        assert under_way.wait(300)
        victim.process.kill()
        acknowledged, failed = (list(chain(*rows)) for rows in zip(*results, strict=True))

        rows = ours.read("default.t")
        assert len(failed) == writers // 2
        assert len(rows) == len(set(rows))
        assert set(acknowledged) <= set(rows) <= set(acknowledged + failed)
        latest = rest.request(survivor.url, "GET", "databases/default/tables/t/snapshot")[1]
        assert latest["snapshot"]["recordCount"] == len(rows)
        indexed = postgres.sql(database, "SELECT COUNT(*) FROM paimon_server_snapshots")
        assert indexed == [str(latest["snapshot"]["snapshot"]["id"])]
