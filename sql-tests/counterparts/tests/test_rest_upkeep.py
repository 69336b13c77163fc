"""Our REST server's background upkeep, and its metrics."""

import time
from contextlib import closing
from http.client import HTTPConnection

import pytest

from servers import rest

TABLE = """CREATE TABLE t (k INT PRIMARY KEY NOT ENFORCED, v INT) WITH ('write-only' = 'true',
    'snapshot.num-retained.min' = '10', 'snapshot.num-retained.max' = '10')"""
COMPACT = """SELECT (SELECT COUNT(*) FROM `t$files`) <= 5
    AND (SELECT COUNT(*) FROM `t$snapshots`) <= 10"""


def metrics(url, token):
    with closing(HTTPConnection(url.removeprefix("http://"))) as connection:
        connection.request("GET", "/metrics", headers={"Authorization": f"Bearer {token}"})
        response = connection.getresponse()
        return response.status, response.read().decode()


def await_true(ours, query):
    for _ in range(600):
        if ours.sql(query) == [("TRUE",)]:
            return
        time.sleep(0.05)
    pytest.fail(f"never true: {query}")


def test_a_write_only_table_under_steady_inserts_stays_compact(tmp_path):
    tokens = tmp_path / "tokens.toml"
    tokens.write_text('[[token]]\nsecret = "seller"\ndatabases = ["sales"]\n')
    flags = ["--upkeep", "20ms", "--memory-limit", "64M", "--tokens", tokens]
    with (
        rest.start(tmp_path / "w", *flags) as server,
        rest.session(rest.options(server.url)) as ours,
    ):
        ours.sql(TABLE)
        ours.sql("""CREATE TABLE sorted (k INT) WITH ('clustering.incremental' = 'true',
            'clustering.columns' = 'k', 'num-sorted-run.compaction-trigger' = '1')""")
        for number in range(60):
            ours.sql(f"INSERT INTO t VALUES ({number % 25}, {number})")
            if number % 15 == 14:
                await_true(ours, COMPACT)
        assert ours.sql("SELECT COUNT(*), MIN(v) FROM t") == [("25", "35")]
        ours.sql("INSERT INTO sorted VALUES (3), (1)")
        ours.sql("INSERT INTO sorted VALUES (2)")
        await_true(ours, "SELECT COUNT(*) = 1 AND MIN(level) > 0 FROM `sorted$files`")
        assert ours.sql("SELECT * FROM sorted") == [("1",), ("2",), ("3",)]

        status, text = metrics(server.url, rest.TOKEN)
        values = dict(line.split() for line in text.splitlines() if not line.startswith("#"))
        labels = '{database="default",table="t"}'
        compactions = int(values[f"paimon_compaction_compactionCompletedCount{labels}"])
        assert (status, compactions >= 4) == (200, True)
        assert int(values[f"paimon_commit_commitDuration_count{labels}"]) >= 64
        assert metrics(server.url, "seller") == (200, "")
        assert metrics(server.url, "wrong")[0] == 401
        assert "upkeep" not in server.log.read_text().replace(str(tmp_path), "")


def test_a_read_only_server_refuses_upkeep(tmp_path):
    with (
        pytest.raises(RuntimeError, match="cannot be used with --read-only"),
        rest.start(tmp_path / "w", "--upkeep", "--read-only"),
    ):
        pass
