"""Flight SQL call by call, in the orders in which JDBC and other clients make them."""

import subprocess
import sys
import time
from contextlib import closing

import pyarrow as pa
import pytest
from adbc_driver_manager import Error
from pyarrow import flight

from engines.flight import Calls, command, connect, descriptor, fields_of, message
from servers import rest

ENDLESS = "SELECT * FROM generate_series(1, 1000000000000000)"
BUSY = f"SELECT MAX(value % 7) FROM ({ENDLESS})"
# What an ingest does if the table is missing, and if it exists.
CREATE, APPEND, REPLACE = message(1, 1), message(2, 2), message(1, 3)


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    folder = tmp_path_factory.mktemp("flight")
    (folder / "tokens.toml").write_text('[[token]]\nsecret = "other"')
    flags = ["--tokens", folder / "tokens.toml", "--max-request-size", "64K"]
    with rest.start(folder / "w", *flags, protocol="flight") as server:
        yield server.url


@pytest.fixture
def calls(url, prefix):
    with closing(Calls(url)) as calls:
        calls.query(f"CREATE DATABASE `{prefix}`")
        calls.query(f"USE `{prefix}`")
        yield calls


@pytest.fixture
def narrow(tmp_path):
    """A server with room for one call, so that the next shows whether the last has ended."""
    with rest.start(tmp_path, "--max-requests", "1", protocol="flight") as server:
        yield server.url


def eventually(check):
    deadline = time.monotonic() + 120
    while not check():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def has_room(calls):
    try:
        calls.query("RESET")
    except pa.ArrowException as error:
        if "busy" not in str(error):
            raise
        return False
    return True


def test_a_write_runs_once_for_each_execution(calls):
    calls.query("CREATE TABLE t (n INT)")
    sql, count = "INSERT INTO t VALUES (1)", "SELECT COUNT(*) FROM t"
    handle, columns, _ = calls.prepare(sql)
    assert len(columns) == 0
    for described in [sql, f"EXPLAIN ANALYZE {sql}", "DROP TABLE t", "CREATE TABLE u AS SELECT 1"]:
        calls.prepare(described)
        calls.client.get_schema(descriptor("CommandStatementQuery", described), calls.options)
    calls.client.get_schema(descriptor("CommandPreparedStatementQuery", handle), calls.options)
    assert (calls.rows(count), calls.rows("SHOW TABLES")) == ([(0,)], [("t",)])
    info = calls.query(sql)
    assert (info.total_records, calls.rows(count)) == (1, [(1,)])
    assert calls.fetch(info) == calls.fetch(info) == []
    calls.info("CommandPreparedStatementQuery", handle)
    assert calls.put("CommandPreparedStatementUpdate", handle) == {1: 1}
    assert calls.put("CommandStatementUpdate", sql) == {1: 1}
    analyzed = calls.query(f"EXPLAIN ANALYZE {sql}")
    assert calls.rows(count) == [(5,)]
    assert calls.fetch(analyzed)
    assert calls.rows(count) == [(5,)]


def test_prepared_statements_tell_their_types(calls):
    calls.query("CREATE TABLE t (n INT, d DATE, x DECIMAL(5, 2)) PARTITIONED BY (n)")
    n, d, x, text = pa.int32(), pa.date32(), pa.decimal128(5, 2), pa.string()
    for sql, types in [
        ("INSERT INTO t VALUES (?, ?, ?)", [n, d, x]),
        ("INSERT INTO t (x, n) VALUES (?, 1), (1, ?)", [x, n]),
        ("INSERT INTO t PARTITION (n = 1) VALUES (?, ?)", [d, x]),
        ("UPDATE t SET x = ? WHERE d BETWEEN ? AND ?", [x, d, d]),
        ("DELETE FROM t WHERE n IN (?, ?)", [n, n]),
        ("SELECT CAST(? AS DATE), UPPER(?) FROM t WHERE ? < x LIMIT ?", [d, text, x, pa.int64()]),
        ("SELECT n FROM t GROUP BY n HAVING COUNT(*) > ?", [pa.int64()]),
    ]:
        assert calls.prepare(sql)[2].types == types, sql
    calls.query("INSERT INTO t (n) VALUES (1), (2)")
    handle, columns, parameters = calls.prepare("SELECT n FROM t WHERE n = ?")
    assert columns == pa.schema({"n": n})
    for value in [1, 2]:
        values = pa.record_batch([[value]], parameters)
        assert calls.put("CommandPreparedStatementQuery", handle, values=values) == {1: handle}
        assert calls.fetch(calls.info("CommandPreparedStatementQuery", handle)) == [(value,)]
    calls.act("ClosePreparedStatement", command("ActionClosePreparedStatementRequest", handle))
    with pytest.raises(pa.ArrowKeyError, match="prepare it again"):
        calls.info("CommandPreparedStatementQuery", handle)
    with pytest.raises(pa.ArrowKeyError, match="does not exist"):
        calls.prepare("SELECT * FROM missing WHERE n = ?")


def test_keys_types_and_filters(calls, prefix):
    # The options are the message's field 1000.
    fields = [CREATE, "t", *[None] * 997, message("primary-key", "b,a")]
    values = pa.record_batch({"a": [1, 1], "b": [2, 2]})
    assert calls.put("CommandStatementIngest", *fields, values=values) == {1: 2}
    assert calls.rows("SELECT * FROM t") == [(1, 2)]
    assert calls.fetch(calls.info("CommandGetPrimaryKeys", None, prefix, "t")) == [
        ("paimon", prefix, "t", "b", None, 1),
        ("paimon", prefix, "t", "a", None, 2),
    ]
    calls.query("CREATE VIEW tv AS SELECT 1")
    assert calls.fetch(calls.info("CommandGetCatalogs")) == [("paimon",)]
    assert calls.fetch(calls.info("CommandGetDbSchemas", "paimon", "def%")) == [
        ("paimon", "default")
    ]
    assert calls.fetch(calls.info("CommandGetTables", None, prefix, "t%", "VIEW")) == [
        ("paimon", prefix, "tv", "VIEW")
    ]
    assert calls.fetch(calls.info("CommandGetImportedKeys", None, prefix, "t")) == []
    assert calls.fetch(calls.info("CommandGetXdbcTypeInfo", 4))[0][0] == "INT"
    facts = dict(calls.fetch(calls.info("CommandGetSqlInfo")))
    assert (facts[0], facts[8], facts[504]) == ("paimon-sql", 0, "`")


def test_tickets_and_handles_belong_to_their_token(calls, url):
    info, (handle, _, _) = calls.query("SELECT 1"), calls.prepare("SELECT 2")
    with closing(Calls(url, "other")) as other, closing(Calls(url)) as same:
        for attempt in [
            lambda: other.fetch(info),
            lambda: other.act("CancelFlightInfo", message(info.serialize())),
            lambda: other.info("CommandPreparedStatementQuery", handle),
        ]:
            with pytest.raises(pa.ArrowKeyError, match="unknown"):
                attempt()
        assert same.fetch(info) == [(1,)]
    with pytest.raises(pa.ArrowKeyError, match="unknown, used"):
        calls.fetch(info)


def test_a_token_keeps_a_bounded_number_of_tickets(url):
    with closing(Calls(url, "other")) as calls:
        infos = [calls.info("CommandGetTableTypes") for _ in range(1025)]
        with pytest.raises(pa.ArrowKeyError):
            calls.fetch(infos[0])
        assert calls.fetch(infos[1]) == [("TABLE",), ("VIEW",)]


class Login(flight.ClientAuthHandler):
    def authenticate(self, outgoing, incoming):
        outgoing.write(flight.BasicAuth("anyone", rest.TOKEN).serialize())
        self.token = incoming.read()

    def get_token(self):
        return self.token


def test_ways_to_send_the_token(url):
    query = descriptor("CommandStatementQuery", "SELECT 1")
    with flight.connect(url) as client:
        for attempt in [
            lambda: client.get_flight_info(query),
            lambda: client.authenticate_basic_token("anyone", "wrong"),
            lambda: Calls(url, "wrong").query("SELECT 1"),
        ]:
            with pytest.raises(flight.FlightUnauthenticatedError):
                attempt()
        header = client.authenticate_basic_token("anyone", rest.TOKEN)
        assert client.get_flight_info(query, flight.FlightCallOptions(headers=[header])).endpoints
        client.authenticate(Login())
        assert client.get_flight_info(query).endpoints


class Cookies(flight.ClientMiddlewareFactory):
    def __init__(self):
        self.headers = {}

    def start_call(self, info):
        return CookieCall(self.headers)


class CookieCall(flight.ClientMiddleware):
    def __init__(self, headers):
        self.headers = headers

    def sending_headers(self):
        return self.headers

    def received_headers(self, headers):
        for cookie in headers.get("set-cookie", []):
            self.headers["cookie"] = "" if "Max-Age=0" in cookie else cookie


def test_a_cookie_keeps_a_session_across_connections(url):
    cookies, view = Cookies(), "SELECT * FROM v"
    with closing(Calls(url, middleware=[cookies])) as first:
        first.rows("CREATE TEMPORARY VIEW v AS SELECT 1")
    with closing(Calls(url, middleware=[cookies])) as second:
        assert second.rows(view) == [(1,)]
        borrowed = Cookies()
        borrowed.headers.update(cookies.headers)
        with pytest.raises(pa.ArrowException, match="session has ended"):
            Calls(url, "other", middleware=[borrowed]).rows(view)
        second.act("CloseSession")
        with pytest.raises(pa.ArrowKeyError, match="does not exist"):
            second.rows(view)


def test_what_is_idle_ends(tmp_path):
    flags = ["--idle-timeout", "2s", "--max-requests", "1"]
    with (
        rest.start(tmp_path, *flags, protocol="flight") as server,
        closing(Calls(server.url)) as calls,
    ):
        calls.query("CREATE TABLE t (n BIGINT)")
        calls.query("SET 'table.local-time-zone' = 'UTC'")
        info, (handle, _, _) = calls.query("SELECT 1"), calls.prepare("SELECT 2")
        with closing(Calls(server.url)) as slow:
            unread = slow.open(slow.query(ENDLESS))
            # These wait for two timeouts in turn, which began later than those above.
            eventually(lambda: has_room(slow))
            with pytest.raises(pa.ArrowException, match="upload was idle"):
                slow.hold_upload(APPEND, "t")
            with pytest.raises(pa.ArrowException, match="left unread"):
                unread.read_all()
        with pytest.raises(pa.ArrowException, match="session has ended"):
            calls.query("INSERT INTO t VALUES (1)")
        assert calls.rows("SET") == calls.rows("SELECT * FROM t") == []
        with pytest.raises(pa.ArrowKeyError, match="expired"):
            calls.fetch(info)
        with pytest.raises(pa.ArrowKeyError, match="expired"):
            calls.info("CommandPreparedStatementQuery", handle)


def test_bad_calls(calls):
    raw, large = flight.FlightDescriptor.for_command(b"SELECT 1"), pa.record_batch({"n": range(99)})
    handle, _, _ = calls.prepare("SELECT ?")

    def bind_much():
        target = descriptor("CommandPreparedStatementQuery", handle)
        with calls.client.do_put(target, large.schema, calls.options)[0] as writer:
            for _ in range(99):
                writer.write(large)

    for attempt, reason in [
        (lambda: calls.client.get_flight_info(raw, calls.options), "not one of Flight SQL"),
        (lambda: calls.client.do_get(flight.Ticket(b"\xff"), calls.options), "not one of"),
        (lambda: calls.info("CommandStatementQuery", "SELECT 1", "txn"), "commits by itself"),
        (lambda: calls.act("BeginTransaction"), "commits by itself"),
        (lambda: calls.act("Other"), "does not implement"),
        (lambda: calls.put("CommandStatementIngest", None, "t", values=large), "say what to do"),
        (lambda: calls.query(f"SELECT '{'x' * 70_000}'"), "too large"),
        (lambda: calls.query(f"SELECT {'é' * 9000}"), "unknown column"),
        (lambda: calls.rows("SELECT 1 / (value - 9) FROM generate_series(1, 9)"), "zero"),
        (bind_much, "max-request-size"),
    ]:
        with pytest.raises(pa.ArrowException, match=reason):
            attempt()


def test_cancelling_frees_a_query(narrow):
    with closing(Calls(narrow)) as calls:
        info = calls.query(ENDLESS)
        reader = calls.open(info)
        reader.read_chunk()
        assert not has_room(calls)
        assert fields_of(calls.act("CancelFlightInfo", message(info.serialize()))) == {1: 1}
        eventually(lambda: has_room(calls))
        with pytest.raises(pa.ArrowException, match="query was cancelled"):
            reader.read_all()
        reader = calls.open(calls.query(BUSY))
        assert not has_room(calls)
        reader.cancel()
        eventually(lambda: has_room(calls))
        with connect(narrow) as db, db.cursor() as cursor:
            eventually(lambda: has_room(calls))
            cursor.execute(ENDLESS).fetchone()
            cursor.adbc_cancel()
            with pytest.raises((Error, OSError), match=r"(?i)cancel"):
                cursor.fetch_arrow_table()
        eventually(lambda: has_room(calls))


def test_an_upload_that_is_cancelled_commits_nothing(narrow):
    with closing(Calls(narrow)) as calls, closing(Calls(narrow, timeout=0.3)) as hasty:
        calls.query("CREATE TABLE t (n BIGINT)")
        for _ in range(3):
            with pytest.raises(flight.FlightTimedOutError):
                hasty.hold_upload(APPEND, "t")
            eventually(lambda: has_room(calls))
        assert calls.rows("SELECT * FROM `t$snapshots`") == []


# It tries again whenever a probe has taken the server's one place.
CLIENT = """
import contextlib, sys
from engines.flight import Calls
calls = Calls(sys.argv[1])
while True:
    with contextlib.suppress(Exception):
        eval(sys.argv[2])
"""


@pytest.mark.parametrize(
    "work",
    [
        f"calls.put('CommandStatementUpdate', {BUSY!r})",
        f"calls.query({'INSERT INTO t ' + BUSY!r})",
        f"calls.query({'CREATE OR REPLACE TABLE t AS ' + BUSY!r})",
        f"calls.hold_upload({APPEND!r}, 't')",
        f"calls.hold_upload({CREATE!r}, 'u')",
        f"calls.hold_upload({REPLACE!r}, 't')",
    ],
    ids=["query", "insert", "create_as", "append", "create", "replace"],
)
def test_a_client_that_dies_frees_its_work_and_commits_nothing(narrow, work):
    with closing(Calls(narrow)) as calls:
        calls.query("CREATE TABLE t AS SELECT CAST(7 AS BIGINT) AS n")
        with subprocess.Popen([sys.executable, "-c", CLIENT, narrow, work]) as client:
            try:
                eventually(lambda: not has_room(calls))
                time.sleep(0.3)
            finally:
                client.kill()
        eventually(lambda: has_room(calls))
        eventually(lambda: calls.rows("SHOW TABLES") == [("t",)])
        assert calls.rows("SELECT * FROM t") == [(7,)]
