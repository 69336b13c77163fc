"""What remote SQL may reach, and what the tokens' limits forbid."""

import re
import subprocess
from contextlib import closing
from http.client import HTTPConnection
from os import environ
from types import SimpleNamespace

import pyarrow as pa
import pytest
from adbc_driver_manager import AdbcStatusCode, Error

from engines.flight import connect, rows
from engines.script import Script
from servers import rest

TOKENS = """
[[token]]
secret = "reader"
read-only = true

[[token]]
secret = "seller"
databases = ["sales"]
"""
EXTERNAL = "'data-file.external-paths'"


def files(folder):
    """But for the REST catalog's store, which changes as it is read."""
    found = (it for it in folder.rglob("*") if ".sqlite" not in it.name)
    return {it: it.is_file() and it.read_bytes() for it in found}


@pytest.fixture(scope="module", params=[[], ["--rest", "0"]], ids=["alone", "with_rest"])
def lake(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("guards")
    outside = folder / "outside"
    Script(str(outside), {}).run("CREATE TABLE t AS SELECT 1 AS n")
    (outside / "rows.csv").write_text("n\n1\n")
    (folder / "tokens.toml").write_text(TOKENS)
    (folder / "config.toml").write_text(
        f"[catalogs.second]\nwarehouse = '{folder}/second'\nlogin = 'hush'"
    )
    flags = ["--tokens", folder / "tokens.toml", "--config", folder / "config.toml", "-ologin=hush"]
    with rest.start(folder / "w", *flags, *request.param, protocol="flight") as server:
        with connect(server.url) as db:
            for sql in [
                "CREATE TABLE t (n INT PRIMARY KEY NOT ENFORCED, m INT) WITH ('bucket' = '1')",
                "INSERT INTO t VALUES (1, 1)",
                "CREATE VIEW v AS SELECT * FROM t",
                "CREATE DATABASE sales",
                "CREATE VIEW sales.peek AS SELECT * FROM t",
                "CREATE TABLE second.`default`.t AS SELECT 2 AS n",
            ]:
                rows(db, sql)
        yield SimpleNamespace(url=server.url, folder=folder, outside=outside)


def check_refused(lake, db, statements, reason):
    before = files(lake.folder)
    for sql in statements:
        with pytest.raises(Error, match=reason):
            rows(db, sql)
    assert files(lake.folder) == before


@pytest.mark.parametrize("place", ["outside", "w"])
def test_remote_sql_names_no_path(lake, place):
    root = lake.folder / place
    table, hint = f"{root}/default.db/t", f"{EXTERNAL} = 'file://{root}/data'"
    csv = f"'connector' = 'filesystem', 'format' = 'csv', 'path' = '{root}/rows.csv'"
    handler = "STORED BY 'org.apache.paimon.hive.PaimonStorageHandler'"
    statements = [
        f"SELECT * FROM '{root}/rows.csv'",
        f"SELECT * FROM 'file://{root}/*.csv'",
        f"SELECT * FROM '{lake.folder}/w/../{place}/rows.csv'",
        "SELECT * FROM 'pvfs://paimon/default/t/schema/schema-0'",
        f"DESCRIBE SELECT * FROM '{root}/rows.csv'",
        f"EXPLAIN SELECT * FROM '{root}/rows.csv'",
        f"CREATE VIEW x AS SELECT * FROM '{root}/rows.csv'",
        f"INSERT INTO t SELECT n, n FROM '{root}/rows.csv'",
        f"COPY t TO '{root}/copy.csv'",
        f"COPY t TO '{table}/snapshot/snapshot-2' STORED AS JSON",
        f"CREATE TABLE x (n INT) WITH ({csv})",
        f"CREATE TEMPORARY TABLE x WITH ({csv})",
        f"SELECT * FROM made /*+ OPTIONS({csv}) */",
        f"INSERT INTO made /*+ OPTIONS({csv}) */ VALUES (1)",
        f"CREATE EXTERNAL TABLE x STORED AS CSV LOCATION '{root}/rows.csv'",
        f"CREATE EXTERNAL TABLE x {handler} LOCATION '{table}'",
        f"CREATE TEMPORARY TABLE x WITH ('connector' = 'paimon', 'path' = '{table}')",
        f"CREATE TABLE x (n INT) WITH ('type' = 'format-table', 'path' = '{root}')",
        f"CREATE TABLE x WITH ('type' = 'object-table', 'path' = '{root}')",
        f"CREATE DATABASE x WITH ('location' = '{root}/x')",
        f"CREATE TABLE x (n INT) WITH ({hint})",
        f"CREATE TEMPORARY TABLE x (n INT) WITH ({hint})",
        f"ALTER TABLE t SET ({hint})",
        f"ALTER TABLE scratch SET ({hint})",
        f"INSERT INTO t /*+ OPTIONS({hint}) */ VALUES (2, 2)",
        f"SET {hint}",
        f"SET 'paimon.*.*.t.data-file.external-paths' = 'file://{root}'",
        f"CALL sys.compact(`table` => 't', options => 'data-file.external-paths=file://{root}')",
        f"""CALL sys.merge_into(target_table => 't', source_table => 'v', merge_condition => 'TRUE',
            matched_delete_condition => 'TRUE', source_sqls => 'COPY t TO ''{root}/copy.csv''')""",
        f"CREATE CATALOG x WITH ('type' = 'paimon', 'warehouse' = '{root}')",
        f"ALTER CATALOG second SET ('warehouse' = '{root}')",
        "DROP CATALOG second",
        f"ADD JAR '{root}/a.jar'",
        f"SET 'datafusion.runtime.temp_directory' = '{root}'",
        "SET 'datafusion.execution.target_partitions' = '9'",
        "CREATE TEMPORARY TABLE x (n INT) WITH ('connector' = 'print')",
    ]
    with connect(lake.url) as db:
        rows(db, "CREATE TEMPORARY TABLE made (n INT) WITH ('connector' = 'blackhole')")
        rows(db, "CREATE TEMPORARY TABLE scratch (n INT)")
        check_refused(lake, db, statements, "remote SQL may not")


def test_no_name_or_option_leads_out_of_a_table(lake):
    away = "../../../outside/default.db/t"
    with connect(lake.url) as db:
        before = files(lake.outside)
        for sql in [
            f"SELECT * FROM `{away}`",
            "SELECT * FROM `../outside/default`.t",
            f"CREATE TABLE `{away}2` (n INT)",
            f"SELECT * FROM t /*+ OPTIONS('path' = '{lake.outside}/default.db/t') */",
            f"SELECT * FROM t /*+ OPTIONS('branch' = 'x/../../{away}') */",
            f"CREATE TABLE x WITH ('data-file.path-directory' = '{away}') AS SELECT 1 AS n",
            f"CREATE TABLE x WITH ('data-file.prefix' = '../{away}/') AS SELECT 1 AS n",
            f"CALL sys.create_branch('t', 'x/../../{away}/x')",
            f"CALL sys.reset_consumer('t', 'x/../../{away}/x', 1)",
        ]:
            with pytest.raises(Error):
                rows(db, sql)
        assert files(lake.outside) == before


def test_catalogs_are_served_without_their_options(lake):
    with connect(lake.url) as db:
        assert rows(db, "SELECT * FROM second.`default`.t") == [(2,)]
        for catalog in ["paimon", "second"]:
            shows = [f"SHOW CREATE CATALOG {catalog}", f"DESCRIBE CATALOG EXTENDED {catalog}"]
            check_refused(lake, db, shows, "may not show a catalog's options")
            assert rows(db, f"SELECT * FROM {catalog}.sys.catalog_options") == []
        for sql in ["SET", "SHOW CREATE TABLE t", "SELECT * FROM sys.all_table_options"]:
            assert not re.search(f"hush|{rest.TOKEN}", str(rows(db, sql)))


def test_a_reader_writes_nothing(lake):
    statements = [
        "INSERT INTO t VALUES (2, 2)",
        "INSERT OVERWRITE t VALUES (2, 2)",
        "UPDATE t SET m = 2",
        "DELETE FROM t",
        "MERGE INTO t USING v ON t.n = v.n WHEN MATCHED THEN DELETE",
        "TRUNCATE TABLE t",
        "EXPLAIN ANALYZE DELETE FROM t",
        "EXECUTE STATEMENT SET BEGIN INSERT INTO t VALUES (2, 2); END",
        "ANALYZE TABLE t COMPUTE STATISTICS",
        "CREATE TABLE x (n INT)",
        "CREATE OR REPLACE TABLE t AS SELECT 1",
        "ALTER TABLE t ADD x INT",
        "DROP TABLE t",
        "CREATE VIEW x AS SELECT 1",
        "ALTER VIEW v RENAME TO x",
        "DROP VIEW v",
        "CREATE DATABASE x",
        "DROP DATABASE sales CASCADE",
        "MSCK REPAIR TABLE t",
        "CALL sys.create_tag('t', 'x')",
        "CALL sys.maintain()",
        "SELECT * FROM t /*+ OPTIONS('consumer-id' = 'c', 'consumer.expiration-time' = '1d') */",
    ]
    with connect(lake.url, "reader") as db, db.cursor() as cursor:
        assert rows(db, "SELECT * FROM v") == [(1, 1)]
        check_refused(lake, db, statements[:-1], "read-only")
        for mode in ["append", "replace", "create_append"]:
            with pytest.raises(Error, match="read-only") as refusal:
                cursor.adbc_ingest("t", pa.table({"n": [2]}), mode=mode)
            assert refusal.value.status_code == AdbcStatusCode.UNAUTHORIZED
        rows(db, "SET 'execution.runtime-mode' = 'streaming'")
        check_refused(lake, db, statements[-1:], "read-only")


def test_a_token_for_some_databases_sees_no_other(lake):
    with connect(lake.url, "seller") as db:
        rows(db, "CREATE TABLE mine AS SELECT 1 AS n")
        assert rows(db, "SHOW DATABASES") == [("sales",)]
        assert rows(db, "SELECT DISTINCT table_schema FROM information_schema.columns") == [
            ("sales",)
        ]
        assert rows(db, "SELECT DISTINCT database_name FROM sys.tables") == [("sales",)]
        listed = db.adbc_get_objects(catalog_filter="paimon").read_all().to_pylist()
        assert [it["db_schema_name"] for it in listed[0]["catalog_db_schemas"]] == ["sales"]
        statements = [
            "SELECT * FROM `default`.t",
            "SELECT * FROM `default`.`t$snapshots`",
            "SELECT * FROM second.`default`.t",
            "SELECT * FROM peek",
            "SHOW TABLES FROM `default`",
            "USE `default`",
            "CREATE TABLE x LIKE `default`.t",
            "ALTER TABLE mine RENAME TO `default`.x",
            "DROP TABLE `default`.t",
            "CREATE DATABASE x",
            "CALL sys.compact('default.t')",
        ]
        check_refused(lake, db, statements, "does not cover")


def test_the_operator_may_lift_the_fence_for_tokens_without_limits(tmp_path):
    (tmp_path / "tokens.toml").write_text(TOKENS)
    (tmp_path / "init.sql").write_text("CREATE TEMPORARY VIEW v AS SELECT 1 AS n;")
    flags = ["--unconfined", "--tokens", tmp_path / "tokens.toml", "-i", tmp_path / "init.sql"]
    read = f"SELECT * FROM '{tmp_path}/v.parquet'"
    with rest.start(tmp_path / "w", *flags, protocol="flight") as server:
        with connect(server.url) as db:
            rows(db, f"COPY v TO '{tmp_path}/v.parquet'")
            assert rows(db, read) == [(1,)]
        for token in ["reader", "seller"]:
            with connect(server.url, token) as db, pytest.raises(Error, match="may not use"):
                rows(db, read)


def test_a_table_reaches_the_external_paths_that_its_owner_gave_it(tmp_path):
    options = f"{EXTERNAL} = 'file://{tmp_path}/data', {EXTERNAL[:-1]}.strategy' = 'round-robin'"
    Script(str(tmp_path / "w"), {}).run(f"CREATE TABLE t WITH ({options}) AS SELECT 1 AS n")
    with rest.start(tmp_path / "w", protocol="flight") as server, connect(server.url) as db:
        rows(db, "INSERT INTO t VALUES (2)")
        assert rows(db, "SELECT SUM(n) FROM t") == [(3,)]
        rows(db, f"ALTER TABLE t RESET ({EXTERNAL})")
        with pytest.raises((Error, pa.ArrowException), match="may not use the path"):
            rows(db, "SELECT SUM(n) FROM t")


def test_a_server_without_tokens(tmp_path):
    serve = [environ["PAIMON_SQL"], "-w", tmp_path, "serve", "--flight"]
    for flags, reason in [(["0.0.0.0:0"], "needs a token"), (["0", "--register"], "add --rest")]:
        refused = subprocess.run([*serve, *flags], capture_output=True, text=True)
        assert (refused.returncode, reason in refused.stderr) == (2, True)
    with subprocess.Popen([*serve, "0"], stderr=subprocess.PIPE, text=True) as server:
        try:
            url = server.stderr.readline().split()[-1]
            with closing(HTTPConnection(url.removeprefix("grpc://"))) as page:
                path = "/arrow.flight.protocol.FlightService/GetFlightInfo"
                page.request("POST", path, headers={"Origin": "http://localhost"})
                assert page.getresponse().headers["grpc-status"] == "7"
            with connect(url, "anything") as db:
                assert rows(db, "SELECT 1") == [(1,)]
                server.terminate()
                assert server.wait() == 0
        finally:
            server.kill()
