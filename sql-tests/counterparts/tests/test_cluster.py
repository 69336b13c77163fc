"""A scheduler and executors that fail, on a real MinIO."""

import re
import socket
from dataclasses import replace
from signal import SIGKILL, SIGSTOP

import pytest
import stores
from stores import KEYED, SUMMING

from engines.apache import PyPaimon
from engines.script import Script, finish
from servers import cluster as cluster_server
from servers.cluster import WAIT_SECONDS, wait_until
from servers.minio import SECRET
from servers.process import HOST

ROWS = 64_000
SOURCE = f"""
    CREATE TABLE source (k INT, v INT) WITH ('bucket' = '8', 'bucket-key' = 'k');
    INSERT INTO source SELECT CAST(value AS INT), 1 FROM range({ROWS});
"""
EIGHT_TASKS = "SET 'datafusion.execution.target_partitions' = '8';"
TOTALS = "SELECT COUNT(*), COUNT(DISTINCT k), SUM(v) FROM t"


@pytest.fixture
def cluster(tmp_path):
    with cluster_server.start(tmp_path, executors=2) as cluster:
        yield cluster


@pytest.fixture
def client(s3, cluster):
    return replace(s3, cluster=cluster.address)


def test_a_table_lives_its_whole_life_and_no_secret_shows(client, cluster):
    stores.lives_a_whole_life(client)
    plans = client.run("EXPLAIN VERBOSE INSERT INTO db.kept SELECT * FROM db.kept")
    plans += client.run("EXPLAIN ANALYZE SELECT SUM(v) FROM db.kept")
    assert "on=cluster" in str(plans)
    assert "ClusterExec" in str(plans)
    error = client.error("SELECT 1 / (k - 1) FROM db.kept")
    assert "on the executor at" in error
    assert SECRET not in str([plans, error, *(role.log.read_text() for role in cluster.roles)])


def test_apache_reads_what_executors_wrote(client, minio):
    client.run(f"""
        CREATE TABLE t {KEYED} WITH ('bucket' = '4');
        INSERT INTO t SELECT CAST(value % 8 AS INT), CAST(value AS INT) FROM range(16);
        DELETE FROM t WHERE k > 2; CALL sys.compact('t')
    """)
    options = minio.options() | {"s3.region": "us-east-1", "s3.path.style.access": "true"}
    rows = PyPaimon(client.warehouse, options).read("default.t")
    assert rows == [("0", "8"), ("1", "9"), ("2", "10")]


SUMMED = f"{KEYED} WITH ({SUMMING}, 'bucket' = '8')"
APPENDED = "(k STRING, v INT) WITH ('bucket' = '8', 'bucket-key' = 'k')"
KILLS = {
    "append": ("(k INT, v INT)", "* FROM source", "/1/", SIGKILL),
    "summing": (SUMMED, "* FROM source", "/2/", SIGKILL),
    # A task that runs again then routes other rows than it did.
    "random_keys": (APPENDED, "UUID(), v FROM source", "/2/", SIGKILL),
    "three_stages": (SUMMED, "k, MAX(v) FROM source GROUP BY k", "/3/", SIGKILL),
    # As a machine that vanishes, it closes no connection.
    "frozen": (SUMMED, "* FROM source", "/2/", SIGSTOP),
}


@pytest.mark.parametrize("case", KILLS)
def test_a_killed_executor_leaves_each_row_once(s3, client, cluster, case):
    definition, query, stage, signal = KILLS[case]
    s3.run(f"{SOURCE} CREATE TABLE t {definition}")

    def victims():
        """Each has written the files of one task of the writing stage, and begun another."""
        return [role for role in cluster.roles[1:] if role.count(stage) >= 3]

    insert = client.spawn(f"{EIGHT_TASKS} INSERT INTO t SELECT {query}")
    wait_until(lambda: bool(victims()) or insert.poll() is not None)
    victims()[0].process.send_signal(signal)
    _, error = insert.communicate(timeout=WAIT_SECONDS)

    commits = s3.run("SELECT COUNT(*) FROM `t$snapshots` WHERE commit_kind = 'APPEND'")
    assert (insert.returncode, commits) == (0, [["1"]]), error
    assert s3.run(TOTALS) == [[str(ROWS)] * 3]
    logs = "".join(role.log.read_text() for role in cluster.roles[1:])
    assert len(re.findall(f"task starts .*{stage}", logs)) > 8, "no task ran again"


def test_losing_every_executor_is_an_error_and_no_change(s3, client, cluster):
    s3.run(f"{SOURCE} CREATE TABLE t {KEYED} WITH ('bucket' = '4')")
    insert = client.spawn(f"{EIGHT_TASKS} INSERT INTO t SELECT * FROM source")
    wait_until(lambda: any(role.count("/2/") for role in cluster.roles[1:]))
    for role in cluster.roles[1:]:
        role.process.kill()
    _, error = insert.communicate(timeout=WAIT_SECONDS)
    assert insert.returncode == 1
    assert "executor" in error
    assert s3.run("SELECT COUNT(*) FROM `t$snapshots`") == [["0"]]


def test_a_client_that_dies_frees_its_query_and_commits_nothing(s3, client, cluster):
    s3.run(f"{SOURCE} CREATE TABLE t (k BIGINT)")
    endless = "SELECT SUM(a.k % (b.k + c.k + 1)) FROM source a, source b, source c"
    insert = client.spawn(f"INSERT INTO t {endless}")
    wait_until(lambda: all(role.count("/3/") for role in cluster.roles[1:]))
    insert.kill()
    insert.communicate()
    wait_until(lambda: cluster.roles[0].count("job cancelled") == 1)
    # Both cores were taken, so this ends only if they were given back.
    assert client.run("SELECT SUM(v) FROM source") == [[str(ROWS)]]
    assert s3.run("SELECT COUNT(*) FROM `t$snapshots`") == [["0"]]
    wait_until(lambda: not list(cluster.folder.glob("paimon-executor-*/*/*")))


@pytest.mark.parametrize("buckets", ["2", "-1"])
def test_racing_clients_lose_no_insert(client, buckets):
    definition = f"{KEYED} WITH ({SUMMING}, 'bucket' = '{buckets}')"
    assert stores.loses_no_insert(client, definition, inserts=2) == 2
    client.run(f"CREATE TABLE u {KEYED} WITH ('bucket' = '{buckets}'); INSERT INTO u VALUES (1, 0)")
    stores.race(client, "UPDATE u SET v = v + 1 WHERE k = 1")
    assert client.run("SELECT v FROM u") == [["4"]]


def test_a_statement_waits_for_the_first_executor(tmp_path, monkeypatch):
    (tmp_path / "client").mkdir()
    monkeypatch.chdir(tmp_path / "client")
    with cluster_server.start(tmp_path, executors=0) as cluster:
        client = Script("relative/path", {}, cluster=cluster.address)
        script = client.spawn("CREATE TABLE t (k INT); INSERT INTO t VALUES (7); SELECT k FROM t")
        wait_until((tmp_path / "client/relative/path/default.db/t").exists)
        cluster.add_executor()
        assert finish(script) == [["7"]]


def test_an_unreachable_scheduler_is_named(tmp_path):
    with socket.socket() as closed:
        closed.bind((HOST, 0))
        address = f"{HOST}:{closed.getsockname()[1]}"
        error = Script(str(tmp_path), {}, cluster=address).error("SELECT 1")
    assert f"cannot reach the scheduler at {address}" in error


def test_a_warehouse_that_executors_cannot_reach_is_named(s3, cluster, minio):
    s3.run("CREATE TABLE t (k INT); INSERT INTO t VALUES (1)")
    # Keys in the client's environment stay there.
    options = minio.options()
    variables = {
        "AWS_ACCESS_KEY_ID": options.pop("s3.access-key"),
        "AWS_SECRET_ACCESS_KEY": options.pop("s3.secret-key"),
    }
    client = Script(s3.warehouse, options, variables, cluster.address)
    for statement in "SELECT k + 1 FROM t", "INSERT INTO t VALUES (2)":
        error = client.error(statement)
        assert "cannot reach the warehouse" in error
        assert s3.warehouse in error
        assert "on the executor at" in error
    assert s3.run("SELECT k FROM t") == [["1"]]


def test_a_folder_that_only_the_client_sees_is_not_written(cluster, tmp_path, monkeypatch):
    (tmp_path / "client").mkdir()
    monkeypatch.chdir(tmp_path / "client")
    client = Script("/proc/self/cwd/warehouse", {}, cluster=cluster.address)
    error = client.error("CREATE TABLE t (k INT); INSERT INTO t VALUES (1)")
    assert "every executor must see the warehouse at the same path" in error
    assert not (cluster.folder / "warehouse").exists()
