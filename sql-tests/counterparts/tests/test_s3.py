"""Warehouses and files on a real MinIO."""

import socket
import time
from dataclasses import replace

import pytest
import stores
from stores import KEYED, SUMMING

from engines.apache import PaimonRust, PyPaimon
from engines.script import Script, finish
from servers.minio import BUCKET, KEY, SECRET
from servers.process import HOST


def test_sql_and_upkeep_leave_a_table_that_apache_reads(s3, minio, prefix):
    stores.lives_a_whole_life(s3)
    folders = {tuple(file.split("/")[1:3]) for file in minio.files(f"{prefix}/")}
    assert folders == {("db.db", "$database.json"), ("db.db", "kept")}
    options = minio.options() | {"s3.region": "us-east-1", "s3.path.style.access": "true"}
    s3.run("CREATE TABLE db.plain AS SELECT k, v FROM db.kept; DELETE FROM db.plain WHERE k = 1")
    for reader in PyPaimon, PaimonRust:
        assert reader(s3.warehouse, options).read("db.plain") == [("2", "20"), ("4", "4")]


def test_large_files_go_in_parts(s3):
    stores.takes_a_large_file(s3)


@pytest.mark.parametrize(
    ("definition", "rows"),
    [
        ("(k INT, v INT)", 200),
        (f"{KEYED} WITH ({SUMMING}, 'bucket' = '2')", 50),
        (f"{KEYED} WITH ({SUMMING}, 'dynamic-bucket.target-row-num' = '10')", 50),
    ],
    ids=["append", "fixed", "dynamic"],
)
def test_four_processes_lose_none_of_fifty_inserts_each(s3, definition, rows):
    assert stores.loses_no_insert(s3, definition, inserts=50) == rows


def test_a_counter_equals_its_acknowledged_increments(s3):
    s3.run(f"CREATE TABLE t {KEYED} WITH ('bucket' = '1'); INSERT INTO t VALUES (1, 0)")
    stores.race(s3, "UPDATE t SET v = v + 1 WHERE k = 1;" * 5)
    assert s3.run("SELECT v FROM t") == [["20"]]


def test_a_killed_writer_leaves_the_table_whole(s3):
    retained = "'snapshot.num-retained.min' = '1', 'snapshot.num-retained.max' = '2'"
    s3.run(f"CREATE TABLE t {KEYED} WITH ({SUMMING}, {retained})")
    total = 0
    for turn in range(1, 5):
        writer = s3.spawn("INSERT INTO t VALUES (1, 1), (2, 1); SELECT 'done' AS state;" * 100)
        lines = [writer.stdout.readline() for _ in range(2 * turn)]
        # The pause only varies the point at which the next statement is cut off.
        time.sleep(0.02 * turn)
        writer.kill()
        acknowledged = total + [*lines, *writer.stdout].count("done\n")
        writer.communicate()
        [[found]] = s3.run("SELECT DISTINCT v FROM t")
        assert total + turn <= acknowledged <= int(found) <= acknowledged + 1
        total = int(found)
    assert "snapshot " not in str(s3.run("CALL sys.verify('t')"))


def test_a_rename_takes_every_acknowledged_insert_along(s3):
    s3.run("CREATE TABLE t (k INT)")
    writer = s3.spawn("INSERT INTO t VALUES (1); SELECT 'done' AS state;" * 500)
    lines = [writer.stdout.readline(), writer.stdout.readline()]
    s3.run("ALTER TABLE t RENAME TO u")
    acknowledged = [*lines, *writer.stdout].count("done\n")
    _, error = writer.communicate()
    [[found]] = s3.run("SELECT SUM(k) FROM u")
    assert acknowledged <= int(found) <= acknowledged + ("unknown" in error), error
    assert s3.run("CREATE TABLE t (k INT); SELECT COUNT(*) FROM t") == [["0"]]


def test_files_and_external_tables_use_the_catalogs_store(s3, tmp_path):
    local, folder = replace(s3, warehouse=str(tmp_path)), s3.warehouse
    s3.run("CREATE TABLE t AS SELECT 7 AS k")
    local.run(f"""
        COPY (SELECT 1 AS k) TO '{folder}/one.parquet'; COPY (SELECT 2 AS k) TO '{folder}/two.csv';
        CREATE TABLE external WITH ('connector' = 'paimon', 'path' = '{folder}/default.db/t');
    """)
    found = local.run(f"""
        CREATE TEMPORARY TABLE files (k INT, p STRING) PARTITIONED BY (p)
          WITH ('connector' = 'filesystem', 'path' = '{folder}/files', 'format' = 'json');
        INSERT INTO files VALUES (3, 'a'), (4, 'b');
        SELECT k FROM '{folder}/*.parquet' UNION ALL SELECT k FROM '{folder}/two.csv'
        UNION ALL SELECT k FROM files UNION ALL SELECT k FROM external ORDER BY k
    """)
    assert found == [["1"], ["2"], ["3"], ["4"], ["7"]]
    assert "typo" in local.error(f"SELECT * FROM '{folder}/typo.csv'")


def catalog(name, warehouse, options):
    pairs = options | {"type": "paimon", "warehouse": warehouse}
    return f"CREATE CATALOG {name} WITH ({', '.join(f'{k!r} = {v!r}' for k, v in pairs.items())});"


def test_two_catalogs_keep_their_own_keys_for_one_bucket(s3, minio):
    reader = catalog("reader", s3.warehouse, minio.reader_options())
    script = f"{reader} CREATE TABLE t AS SELECT 1 AS k; SELECT * FROM reader.`default`.t"
    assert s3.run(script) == [["1"]]
    assert "AccessDenied" in s3.error(f"{reader} INSERT INTO reader.`default`.t VALUES (2)")
    assert s3.run(f"{reader} INSERT INTO t VALUES (3); SELECT SUM(k) FROM t") == [["4"]]


def test_variables_stand_in_for_options(s3):
    s3.run("CREATE TABLE t AS SELECT 1 AS k")
    variables = {
        "AWS_ENDPOINT_URL": s3.options["s3.endpoint"],
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
    }
    ours = Script(s3.warehouse.replace("s3:", "s3a:"), {}, variables)
    assert ours.run("SELECT * FROM t") == [["1"]]


def test_mistakes_are_named(s3):
    def error(changes):
        return replace(s3, options=s3.options | changes).error("SHOW TABLES")

    assert "SignatureDoesNotMatch" in error({"s3.secret-key": "wrong"})
    assert "check the keys" in error({"s3.access-key": "wrong"})
    for statement in "SELECT * FROM t", "CREATE TABLE t (k INT)", "SELECT * FROM 's3://nope/a.csv'":
        assert "create the bucket" in replace(s3, warehouse="s3://nope/a").error(statement)
    with socket.socket() as mute:
        mute.bind((HOST, 0))
        endpoint = {"s3.endpoint": f"http://{HOST}:{mute.getsockname()[1]}"}
        assert "Connection refused" in error(endpoint)
        mute.listen()
        assert "timed out" in error(endpoint | {"s3.connection.timeout": "100 ms"})


def test_secrets_stay_out_of_output(s3, minio):
    options = minio.reader_options()
    reader, hint = catalog("c", s3.warehouse, options), f"/*+ OPTIONS('a.secret' = '{SECRET}') */"
    shown = finish(
        s3.spawn(f"""
        CREATE TABLE t (k INT) WITH ('s3.secret-key' = '{SECRET}'); INSERT INTO t VALUES (1);
        SHOW CREATE TABLE t; SELECT * FROM `t$options`; SELECT * FROM `t$schemas`;
        SELECT * FROM sys.all_table_options; SELECT * FROM sys.catalog_options;
        {reader} SHOW CREATE CATALOG c; DESCRIBE CATALOG EXTENDED c;
        EXPLAIN SELECT * FROM c.`default`.t {hint}; EXPLAIN INSERT INTO t {hint} VALUES (1);
        SET 'paimon.*.*.*.s3.secret-key' = '{SECRET}'; SET;
        """)
    )
    wrong_token = options | {"s3.session-token": options["s3.session-token"] + "x"}
    errors = [
        replace(s3, options=wrong_token).error("SHOW TABLES"),
        s3.error(f"CREATE CATALOG c WITH ('s3.secret-key' = '{SECRET}' oops)"),
        s3.error(f"CREATE CATALOG c WITH ('s3.secret-key' '{SECRET}')"),
        s3.error(f"SELECT * FROM 's3://{KEY}:{SECRET}@{BUCKET}/a.csv'"),
    ]
    assert "******" in str(shown)
    for secret in SECRET, options["s3.secret-key"], options["s3.session-token"]:
        assert [text for text in [*map(str, shown), *errors] if secret in text] == []
