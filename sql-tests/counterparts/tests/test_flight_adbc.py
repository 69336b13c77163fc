"""Apache's ADBC driver on our Flight SQL server, alone and beside the REST catalog."""

import re
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, time
from decimal import Decimal

import pyarrow as pa
import pytest
from adbc_driver_flightsql import dbapi
from adbc_driver_manager import AdbcStatusCode, Error, NotSupportedError

from engines.flight import connect, rows
from engines.java import Java
from engines.script import Script
from servers import cluster, rest
from servers import minio as minio_server

KEYED = "(id INT PRIMARY KEY NOT ENFORCED, name STRING)"
SNAPSHOTS = "SELECT COUNT(*) FROM `t$snapshots` WHERE commit_kind = 'APPEND'"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("flight")


@pytest.fixture(scope="module", params=[[], ["--rest", "0"]], ids=["alone", "with_rest"])
def url(request, folder):
    with rest.start(folder / str(len(request.param)), *request.param, protocol="flight") as server:
        yield server.url


@pytest.fixture
def db(url, prefix):
    """A connection in a database of the test's own."""
    with connect(url) as connection:
        rows(connection, f"CREATE DATABASE `{prefix}`")
        connection.adbc_current_db_schema = prefix
        yield connection


@pytest.fixture
def cursor(db):
    with db.cursor() as cursor:
        yield cursor


def test_create_ingest_upsert_and_query(tmp_path, jvm):
    first = pa.table({"id": range(50_000), "name": [f"n{n}" for n in range(50_000)]})
    with (
        rest.start(tmp_path, protocol="flight") as server,
        connect(server.url) as db,
        db.cursor() as cursor,
    ):
        cursor.execute(f"CREATE TABLE t {KEYED} WITH ('bucket' = '2')")
        assert cursor.adbc_ingest("t", first.to_reader(1000), mode="append") == 50_000
        assert cursor.adbc_ingest("t", pa.table({"name": ["one"], "id": [1]}), mode="append") == 1
        assert cursor.execute("INSERT INTO t VALUES (2, 'two'), (-1, 'new')").rowcount == 2
        assert rows(db, SNAPSHOTS) == [(3,)]
        assert cursor.execute("UPDATE t SET name = 'zero' WHERE id = 0").rowcount == 1
        assert cursor.execute("SELECT * FROM t").fetch_arrow_table().num_rows == 50_001
        assert cursor.execute("DELETE FROM t WHERE id > ?", [2]).rowcount == 49_997
        expected = [(-1, "new"), (0, "zero"), (1, "one"), (2, "two")]
        assert rows(db, "SELECT * FROM t ORDER BY id") == expected
    assert Java(jvm, tmp_path).read("default.t") == [(str(n), name) for n, name in expected]


def test_ingest_modes(db, cursor, prefix):
    one, other = pa.table({"n": [1]}), pa.table({"s": ["a"]})
    with pytest.raises(Error) as missing:
        cursor.adbc_ingest("t", one, mode="append")
    assert missing.value.status_code == AdbcStatusCode.NOT_FOUND
    assert cursor.adbc_ingest("t", one, mode="create") == 1
    with pytest.raises(Error) as taken:
        cursor.adbc_ingest("t", one, mode="create")
    assert taken.value.status_code == AdbcStatusCode.ALREADY_EXISTS
    with pytest.raises(Error, match="`s`"):
        cursor.adbc_ingest("t", other, mode="append")
    assert cursor.adbc_ingest("t", one, mode="create_append") == 1
    assert rows(db, "SELECT * FROM t") == [(1,), (1,)]
    assert cursor.adbc_ingest("t", other, mode="replace") == 1
    assert rows(db, "SELECT * FROM t") == [("a",)]
    odd = "a `b'; c"
    assert cursor.adbc_ingest(odd, one.to_batches()[0].slice(0, 0), mode="create_append") == 0
    cursor.adbc_ingest(odd, one, mode="append", catalog_name="paimon", db_schema_name=prefix)
    assert rows(db, "SELECT * FROM `a ``b'; c`") == [(1,)]
    for mode in ["create", "append", "create_append"]:
        cursor.adbc_ingest("t", one, mode=mode, temporary=True)
    assert rows(db, "SELECT COUNT(*) FROM t") == [(3,)]
    cursor.execute("DROP TEMPORARY TABLE t")
    assert rows(db, "SELECT * FROM t") == [("a",)]


def test_a_bad_last_row_fails_the_whole_ingest(db, cursor):
    cursor.execute(f"CREATE TABLE t {KEYED}")
    with pytest.raises(Error, match="out of range"):
        cursor.adbc_ingest("t", pa.table({"id": [*range(9), 2**40]}).to_reader(1), mode="append")
    assert rows(db, "SELECT * FROM t") == []


def test_a_source_that_fails_leaves_no_table_and_no_row(db, cursor):
    one = pa.record_batch({"n": [1]})

    def failing():
        yield one
        raise ValueError("the source broke")

    for mode in ["create", "append", "replace"]:
        source = pa.RecordBatchReader.from_batches(one.schema, failing())
        with pytest.raises(Error, match="the source broke"):
            cursor.adbc_ingest("t", source, mode=mode)
        if mode == "create":
            cursor.adbc_ingest("t", one, mode=mode)
        assert (rows(db, "SHOW TABLES"), rows(db, "SELECT * FROM t")) == ([("t",)], [(1,)])


def test_clients_may_create_and_append_at_once(db, url, prefix):
    def ingest(n):
        with connect(url) as other, other.cursor() as cursor:
            values = pa.table({"n": [n]})
            return cursor.adbc_ingest("t", values, mode="create_append", db_schema_name=prefix)

    with ThreadPoolExecutor() as pool:
        assert list(pool.map(ingest, range(4))) == [1] * 4
    assert rows(db, "SELECT n FROM t ORDER BY n") == [(0,), (1,), (2,), (3,)]


def test_uneven_rows_are_cut_to_fit_a_message(cursor):
    sql = "SELECT REPEAT('x', IF(value <= 20, 1000000, 1)) FROM generate_series(1, 8000)"
    lengths = [len(text) for (text,) in cursor.execute(sql).fetchall()]
    assert lengths == [1_000_000] * 20 + [1] * 7980


def test_types_come_back_as_plain_arrow(db, cursor):
    moment = datetime(2024, 2, 29, 1, 2, 3, 456789)
    text, pairs = pa.string(), pa.map_(pa.string(), pa.int32())
    # A value, the type in which it is sent, and the type that comes back if that is another.
    columns = [
        (True, pa.bool_(), None),
        (-1, pa.int8(), None),
        (2**32 - 1, pa.uint32(), pa.int64()),
        (1.5, pa.float32(), None),
        (Decimal("-1.25"), pa.decimal128(30, 2), None),
        ("é" * 20, text, None),
        ("large", pa.large_string(), text),
        ("a view of some length", pa.string_view(), text),
        ("coded", pa.dictionary(pa.int8(), text), text),
        (b"\0\xff", pa.binary(2), pa.binary()),
        (date(1900, 1, 1), pa.date64(), pa.date32()),
        (time(1, 2, 3, 4000), pa.time64("us"), pa.time32("ms")),
        (moment, pa.timestamp("us"), None),
        (moment.replace(tzinfo=UTC), pa.timestamp("us", "+09:00"), pa.timestamp("us", "UTC")),
        (["a", None], pa.large_list(text), pa.list_(text)),
        ([("k", 1)], pairs, None),
        ({"s": "x", "l": ["y"]}, pa.struct({"s": text, "l": pa.list_(text)}), None),
    ]
    names = [f"c{index}" for index in range(len(columns))]
    sent = pa.table([pa.array([value, None], kind) for value, kind, _ in columns], names)
    expected = pa.table([pa.array([v, None], back or kind) for v, kind, back in columns], names)
    marks = ", ".join("?" * len(columns))
    cursor.adbc_ingest("t", sent)
    assert db.adbc_get_table_schema("t", db_schema_filter=db.adbc_current_db_schema).equals(
        expected.schema
    )
    assert cursor.execute("SELECT * FROM t").fetch_arrow_table() == expected
    echoed = cursor.execute(f"SELECT {marks}", sent).fetch_arrow_table()
    assert echoed.rename_columns(names) == expected
    for values in [sent, sent.slice(0, 1), sent.slice(1)]:
        cursor.executemany(f"INSERT OVERWRITE t VALUES ({marks})", values)
        back = cursor.execute("SELECT * FROM t").fetch_arrow_table()
        assert back.to_pylist() == values.to_pylist()


def test_parameters_stay_values(db, cursor):
    text = "x'); DROP TABLE t; -- ? $1 `"
    cursor.execute(f"CREATE TABLE t {KEYED}")
    cursor.execute("INSERT INTO t VALUES (?, ?), (?, '?')", [1, text, 2])
    assert rows(db, "SELECT id FROM t WHERE name = ? /* ? */", text) == [(1,)]
    assert rows(db, "SELECT $2, $1 + $1", 2, "b") == [("b", 4)]
    assert rows(db, "SELECT id FROM t WHERE id IN (?, ?) ORDER BY id LIMIT ?", 2, 1, 1) == [(1,)]
    assert rows(db, "SELECT id FROM t WHERE name LIKE ? AND ? IS NULL", "x%", None) == [(1,)]
    assert rows(db, "SELECT SUBSTRING(?, ?, ?), ROUND(1.26, ?)", "abcd", 2, 2, 1) == [
        ("bc", Decimal("1.3"))
    ]
    assert rows(db, "SELECT (SELECT MAX(id) FROM t WHERE id < ?)", 2) == [(1,)]
    merge = """MERGE INTO t USING (SELECT ? AS id) s ON t.id = s.id
               WHEN MATCHED THEN UPDATE SET name = ?"""
    assert cursor.execute(merge, [2, "merged"]).rowcount == 1
    cursor.execute("CALL sys.create_tag(?, ?)", [f"{db.adbc_current_db_schema}.t", "v"])
    cursor.execute("CREATE TABLE u AS SELECT name FROM t VERSION AS OF ? WHERE id = ?", ["v", 2])
    assert rows(db, "SELECT * FROM u") == [("merged",)]
    for sql, values, reason in [
        ("SELECT ?, ?", [1], "has 2 parameters, but 1 values"),
        ("SELECT 1", [1], "has 0 parameters"),
        ("SELECT ?", [], "has 1 parameters, but 0 values"),
        ("SELECT ?, $1", [1], "either all as"),
        ("CREATE VIEW v AS SELECT ?", [1], "can't hold a parameter"),
        ("SELECT * FROM ?", ["t"], "xpected"),
    ]:
        with pytest.raises(Error, match=reason):
            rows(db, sql, *values)


def test_many_rows_of_parameters(db, cursor):
    cursor.execute(f"CREATE TABLE t {KEYED}")
    cursor.executemany(
        "INSERT INTO t VALUES (?, UPPER(?))", [(n % 3, f"n{n}") for n in range(3000)]
    )
    assert cursor.rowcount == 3000
    cursor.executemany("INSERT INTO t SELECT id + $1, name FROM t WHERE id = $2", [(9, 1), (8, 2)])
    assert cursor.rowcount == 2
    assert rows(db, SNAPSHOTS) == [(2,)]
    latest = [(0, "N2997"), (1, "N2998"), (2, "N2999"), (10, "N2999")]
    assert rows(db, "SELECT * FROM t ORDER BY id") == latest
    cursor.executemany("DELETE FROM t WHERE id = ?", [(0,), (5,), (10,)])
    assert cursor.rowcount == 2
    cursor.execute("SELECT id FROM t WHERE id = ?", pa.table({"": [2, 7, 1]}))
    assert cursor.fetchall() == [(2,), (1,)]
    with pytest.raises(Error, match="the first 1 rows of values took effect"):
        cursor.executemany("UPDATE t SET name = CAST(CAST(? AS INT) AS STRING)", [("1",), ("x",)])


def test_metadata(db, cursor, prefix):
    cursor.execute(
        "CREATE TABLE t (a INT, b VARCHAR(5) COMMENT 'short', PRIMARY KEY (a) NOT ENFORCED)"
    )
    cursor.execute("CREATE VIEW v AS SELECT b FROM t")
    assert db.adbc_get_info()["vendor_name"] == "paimon-sql"
    assert db.adbc_get_table_types() == ["TABLE", "VIEW"]
    assert (db.adbc_current_catalog, db.adbc_current_db_schema) == ("paimon", prefix)
    [catalog] = db.adbc_get_objects(db_schema_filter=prefix).read_all().to_pylist()
    [database] = catalog["catalog_db_schemas"]
    assert [
        (it["table_name"], it["table_type"], [c["column_name"] for c in it["table_columns"]])
        for it in database["db_schema_tables"]
    ] == [("t", "TABLE", ["a", "b"]), ("v", "VIEW", ["b"])]
    schema = db.adbc_get_table_schema("t", db_schema_filter=prefix)
    assert schema == pa.schema([pa.field("a", pa.int32(), False), ("b", pa.string())])
    assert schema.field("b").metadata[b"ARROW:FLIGHT:SQL:TYPE_NAME"] == b"VARCHAR(5)"
    assert schema.field("b").metadata[b"ARROW:FLIGHT:SQL:REMARKS"] == b"short"
    assert cursor.adbc_execute_schema("SELECT b FROM t") == pa.schema({"b": pa.string()})
    assert rows(db, "SHOW TABLES") == [("t",), ("v",)]
    with pytest.raises(Error, match=r"unknown column `c`.*line 1, column 8"):
        cursor.execute("SELECT c FROM t")


def test_each_connection_has_its_own_session(db, url, prefix):
    option = "adbc.flight.sql.session.option.table.local-time-zone"
    hour = "SELECT CAST(TO_TIMESTAMP_LTZ(0, 0) AS STRING)"
    with connect(url) as other:
        other.adbc_connection.set_options(**{option: "UTC"})
        rows(db, "SET 'table.local-time-zone' = 'Asia/Tokyo'")
        rows(db, "CREATE TEMPORARY VIEW v AS SELECT 1")
        assert db.adbc_connection.get_option(option) == "Asia/Tokyo"
        assert rows(db, hour) == [("1970-01-01 09:00:00.000",)]
        assert rows(other, hour) == [("1970-01-01 00:00:00.000",)]
        assert other.adbc_current_db_schema == "default"
        assert rows(db, "SHOW TABLES") == [("v",)]
        assert rows(other, f"SHOW TABLES FROM `{prefix}`") == []
        with pytest.raises(Error, match="invalid value"):
            other.adbc_current_db_schema = "missing"


def test_transactions_are_refused(db, url):
    with pytest.raises(NotSupportedError):
        db.adbc_connection.set_autocommit(False)
    for sql in ["BEGIN TRANSACTION", "COMMIT"]:
        with pytest.raises(Error, match="each statement commits by itself"):
            rows(db, sql)


def test_logins_cookies_and_tls(tmp_path):
    certificate, key = rest.certify(tmp_path)
    flags = ["--tls-cert", certificate, "--tls-key", key, "--rest", "0"]
    options = {
        "adbc.flight.sql.client_option.tls_root_certs": certificate.read_text(),
        "adbc.flight.sql.rpc.with_cookie_middleware": "true",
        "username": "anyone",
    }
    with rest.start(tmp_path / "w", *flags, protocol="flight") as server:
        assert server.url.startswith("grpc+tls://")
        with dbapi.connect(server.url, options | {"password": rest.TOKEN}, autocommit=True) as db:
            rows(db, "CREATE TEMPORARY TABLE t AS SELECT 1")
            assert rows(db, "SELECT * FROM t") == [(1,)]
        with pytest.raises(Error, match="token is missing or unknown"):
            dbapi.connect(server.url, options | {"password": "wrong"}, autocommit=True)


def test_flight_and_rest_share_tables_and_commit_side_by_side(tmp_path):
    with rest.start(tmp_path, "--rest", "0", protocol="flight") as server:
        catalog = re.search(r"http://\S+", server.log.read_text())[0]
        with rest.session(rest.options(catalog)) as ours, connect(server.url) as db:
            ours.sql(f"CREATE TABLE old {KEYED}")
            rows(db, "ALTER TABLE old RENAME TO t")
            with ThreadPoolExecutor() as pool:
                beside = pool.submit(
                    lambda: [ours.write("default.t", [(n, "r")]) for n in range(8)]
                )
                for n in range(8, 16):
                    rows(db, "INSERT INTO t VALUES (?, 'f')", n)
                beside.result()
            assert rows(db, "SELECT id FROM t ORDER BY id") == [(n,) for n in range(16)]
            assert ours.sql("SELECT COUNT(*) FROM t") == [("16",)]
            ours.sql("CREATE TABLE f WITH ('type' = 'format-table') AS SELECT 1 AS n")
            rows(db, "INSERT INTO f VALUES (2)")
            assert rows(db, "SELECT * FROM f ORDER BY n") == [(1,), (2,)]


@pytest.mark.parametrize("flags", [[], ["--rest", "0"]], ids=["alone", "with_rest"])
def test_a_warehouse_in_s3(minio, prefix, tmp_path, flags):
    lake = Script(f"s3://{minio_server.BUCKET}/{prefix}", minio.options())
    store = ["--store", tmp_path / "store.sqlite"] if flags else []
    keys = [f"-o{key}={value}" for key, value in lake.options.items()]
    with (
        rest.start(lake.warehouse, *flags, *store, *keys, protocol="flight") as server,
        connect(server.url) as db,
        db.cursor() as cursor,
    ):
        cursor.adbc_ingest("t", pa.table({"n": [1, 2]}))
        assert rows(db, "SELECT SUM(n) FROM t") == [(3,)]
        with pytest.raises(Error, match="remote SQL may not"):
            rows(db, f"COPY t TO '{lake.warehouse}/copy.csv'")
    assert lake.run("SELECT SUM(n) FROM t") == [["3"]]


def test_statements_on_a_cluster(tmp_path):
    with (
        cluster.start(tmp_path, executors=1) as ballista,
        rest.start(tmp_path / "w", "--cluster", ballista.address, protocol="flight") as server,
        connect(server.url) as db,
        db.cursor() as cursor,
    ):
        cursor.execute(f"CREATE TABLE t {KEYED} WITH ('bucket' = '2')")
        cursor.adbc_ingest("t", pa.table({"id": [1, 2], "name": ["a", "b"]}), mode="append")
        cursor.executemany("INSERT INTO t VALUES (?, ?)", [(3, "c"), (3, "d")])
        assert cursor.execute("UPDATE t SET name = ? WHERE id = ?", ["z", 1]).rowcount == 1
        assert rows(db, "SELECT * FROM t ORDER BY id") == [(1, "z"), (2, "b"), (3, "d")]
        assert ballista.roles[1].count("task ended") > 0
