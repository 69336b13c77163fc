"""OSS, GCS, HDFS, and S3 at its worst, through stand-ins."""

import json
import subprocess
from collections import Counter
from dataclasses import replace
from functools import partial
from itertools import count

import pytest
import stores

from engines.script import Script
from servers import gateway as rules
from servers import hdfs as hdfs_server
from servers.gateway import OSS_ENDPOINT, refusal
from servers.minio import BUCKET, KEY, SECRET


@pytest.fixture
def gateway(minio):
    with rules.start(minio) as gateway:
        yield gateway


@pytest.fixture
def watched(s3, gateway):
    return replace(s3, options=s3.options | {"s3.endpoint": gateway.url})


@pytest.fixture
def oss(gateway, prefix):
    gateway.rules = rules.oss
    options = {
        "fs.oss.endpoint": f"http://{OSS_ENDPOINT}",
        "fs.oss.accessKeyId": KEY,
        "fs.oss.accessKeySecret": SECRET,
    }
    return Script(f"oss://{BUCKET}/{prefix}", options, {"HTTP_PROXY": gateway.url})


@pytest.fixture
def gcs(gateway, prefix, tmp_path):
    gateway.rules = rules.gcs
    key = subprocess.check_output(["openssl", "genpkey", "-quiet", "-algorithm", "RSA"], text=True)
    account = {"private_key": key, "private_key_id": "1", "client_email": rules.GCS_ACCOUNT}
    (file := tmp_path / "key.json").write_text(json.dumps(account | {"type": "service_account"}))
    options = {
        "fs.gs.storage.root.url": gateway.url,
        "fs.gs.auth.type": "SERVICE_ACCOUNT_JSON_KEYFILE",
        "fs.gs.auth.service.account.json.keyfile": str(file),
    }
    return Script(f"gs://{BUCKET}/{prefix}", options)


@pytest.fixture
def hdfs(tmp_path):
    with hdfs_server.start(tmp_path) as address:
        options = {
            "hadoop.dfs.ha.namenodes.cluster": "one",
            "hadoop.dfs.namenode.rpc-address.cluster.one": address,
        }
        yield Script("hdfs://cluster/warehouse", options)


@pytest.mark.parametrize("store", ["oss", "gcs", "hdfs"])
def test_the_store_holds_a_warehouse(request, store):
    ours = request.getfixturevalue(store)
    stores.lives_a_whole_life(ours)
    stores.loses_no_insert(ours)
    stores.takes_a_large_file(ours)


def test_oss_takes_its_endpoint_from_the_uri(oss, prefix):
    oss.run("CREATE TABLE t (k INT)")
    del oss.options["fs.oss.endpoint"]
    oss.options["fs.oss.connection.secure.enabled"] = "false"
    for place in f"{OSS_ENDPOINT}/{BUCKET}", f"{BUCKET}.{OSS_ENDPOINT}":
        replace(oss, warehouse=f"oss://{place}/{prefix}").run("INSERT INTO t VALUES (1)")
    oss.options["fs.oss.endpoint"] = OSS_ENDPOINT
    assert oss.run("SELECT SUM(k) FROM t") == [["2"]]


def rejects_conditions(request, forward):
    is_conditional = "if-none-match" in request.headers
    return refusal(501, "NotImplemented") if is_conditional else forward(request)


@pytest.mark.parametrize(
    ("store", "laxer"),
    [
        ("watched", rules.careless_s3),
        ("watched", rejects_conditions),
        ("oss", partial(rules.oss, versioned=True)),
    ],
)
def test_a_store_that_cannot_publish_atomically_is_only_read(
    request, gateway, minio, prefix, store, laxer
):
    ours = request.getfixturevalue(store)
    ours.run("CREATE TABLE t AS SELECT 1 AS k")
    gateway.rules, before = laxer, minio.files(f"{prefix}/")
    for statement in (
        "INSERT INTO t VALUES (2)",
        "CREATE TABLE u (k INT)",
        "ALTER TABLE t ADD v INT",
    ):
        assert "one with a lock" in ours.error(statement)
    assert ours.run("SELECT * FROM t") == [["1"]]
    assert minio.files(f"{prefix}/") == before


def test_a_lock_makes_such_a_store_safe(watched, gateway, tmp_path):
    gateway.rules = rules.careless_s3
    watched.options |= {"metastore": "jdbc", "uri": f"jdbc:sqlite:{tmp_path}/catalog.db"}
    watched.options |= {"lock.enabled": "true"}
    stores.loses_no_insert(watched)


def test_failures_are_retried_even_after_a_write_landed(watched, gateway):
    turns, seen = count(), set()

    def flaky(request, forward):
        if "/snapshot-" in request.target and request.method == "PUT":
            answer, is_first = forward(request), request.target not in seen
            seen.add(request.target)
            return refusal(500, "InternalError") if is_first else answer
        return refusal(503, "SlowDown") if next(turns) % 15 == 0 else forward(request)

    gateway.rules = flaky
    script = "CREATE TABLE t (k INT); INSERT INTO t VALUES (1); INSERT INTO t VALUES (2);"
    assert watched.run(f"{script} SELECT COUNT(*), SUM(k) FROM t") == [["2", "3"]]


def test_listings_are_followed_to_their_last_page(watched, gateway):
    def small_pages(request, forward):
        request.target += "&max-keys=2" * ("list-type" in request.target)
        return forward(request)

    gateway.rules = small_pages
    watched.run("CREATE TABLE t (k INT);" + "INSERT INTO t VALUES (1);" * 3)
    assert watched.run("ALTER TABLE t RENAME TO u; SELECT COUNT(*) FROM `u$snapshots`") == [["3"]]
    assert any("continuation-token" in request.target for request in gateway.log)


@pytest.mark.parametrize("cut", ["/u/manifest/", "/u/schema/schema-0", "?delete"])
def test_a_rename_that_is_cut_short_leaves_a_whole_table(watched, gateway, cut):
    def failing(request, forward):
        is_cut = cut in request.target and request.method in ("PUT", "POST")
        return refusal(403, "AccessDenied") if is_cut else forward(request)

    watched.run("CREATE TABLE t AS SELECT 1 AS k")
    gateway.rules = failing
    assert "AccessDenied" in watched.error("ALTER TABLE t RENAME TO u")
    gateway.rules = rules.s3
    assert watched.run("SELECT * FROM t") == [["1"]]
    if watched.run("SHOW TABLES") == [["t"]]:
        watched.run("ALTER TABLE t RENAME TO u")
    assert watched.run("SELECT * FROM u") == [["1"]]


def test_a_rename_that_another_overtakes_destroys_nothing(s3, watched, gateway):
    def overtaking(request, forward):
        answer = forward(request)
        if request.method == "PUT" and request.target.endswith("/u/snapshot/snapshot-1"):
            gateway.rules = rules.s3
            errors.append(s3.error("ALTER TABLE other RENAME TO u"))
            s3.run("ALTER TABLE t RENAME TO u")
        return answer

    s3.run("CREATE TABLE t AS SELECT 1 AS k; CREATE TABLE other AS SELECT 2 AS k")
    gateway.rules, errors = overtaking, []
    assert "renamed meanwhile" in watched.error("ALTER TABLE t RENAME TO u")
    assert "another table's move" in errors[0]
    assert s3.run("SELECT * FROM u UNION ALL SELECT * FROM other ORDER BY k") == [["1"], ["2"]]


def test_statements_make_few_requests(s3, watched, gateway):
    """`-s` prints the figures of docs/performance.md."""

    def requests(script):
        gateway.log.clear()
        watched.run(script)
        return Counter("LIST" if "list-type" in it.target else it.method for it in gateway.log)

    def cost(definition, script):
        table = f"t{next(numbers)}"
        inserts = f"INSERT INTO {table} VALUES (1, 1); INSERT INTO {table} VALUES (2, 2)"
        s3.run(f"CREATE TABLE {table} {definition}; {inserts}")
        return requests(script.format(table))

    numbers = count()
    for definition, statement, most_at_first, most_later in [
        ("(k INT, v INT)", "SELECT * FROM {0};", 11, 5),
        (stores.KEYED, "SELECT * FROM {0} WHERE k = 1;", 11, 5),
        ("(k INT, v INT)", "INSERT INTO {0} VALUES (3, 3);", 26, 19),
        (stores.KEYED, "INSERT INTO {0} VALUES (3, 3);", 30, 20),
    ]:
        first = cost(definition, statement)
        later = cost(definition, statement * 2) - first
        print(definition, statement, first, later)
        assert first.total() <= most_at_first
        assert later.total() <= most_later
