"""Our REST server's catalog, on each of its stores."""

import json
import shutil
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest

from engines.ours import Ours
from engines.process import EngineError
from servers import proxy, rest


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def served(request, tmp_path_factory):
    """The warehouse and the server's URL."""
    folder, flags = tmp_path_factory.mktemp("served") / "warehouse", []
    if request.param == "postgres":
        postgres = request.getfixturevalue("postgres")
        flags = ["--store", postgres.url(postgres.new_database())]
    with rest.start(folder, *flags) as server, proxy.start(server.url) as url:
        yield folder, url
        assert "lags behind" not in server.log.read_text()


@pytest.fixture(scope="module")
def ours(served):
    with rest.session(rest.options(served[1])) as session:
        yield session


@pytest.fixture(scope="module")
def direct(served):
    """A writer that goes round the server."""
    with closing(Ours(served[0])) as session:
        yield session


@pytest.fixture
def ask(served):
    def ask(method, path, body=None, status=200):
        found, answer = rest.request(served[1], method, f"databases/default/{path}", body)
        assert found == status, answer
        return answer

    return ask


def named(name):
    return {"identifier": {"database": "default", "object": name}}


def definition(name, **options):
    fields = [{"id": 0, "name": "n", "type": "INT"}]
    return named(name) | {"schema": {"fields": fields, "options": options}}


def every(ask, path, key):
    """All items of a list, fetched two at a time."""
    page = ask("GET", f"{path}?maxResults=2")
    items = page[key]
    while token := page.get("nextPageToken"):
        page = ask("GET", f"{path}?maxResults=2&pageToken={token}")
        items += page[key]
    return items


def test_the_index_follows_the_files(ours, direct, ask):
    def check():
        ids = direct.sql("SELECT snapshot_id FROM `followed$snapshots` ORDER BY 1 DESC")
        snapshots = every(ask, "tables/followed/snapshots", "snapshots")
        assert [(str(it["id"]),) for it in snapshots] == ids
        counts = direct.sql("SELECT p, COUNT(*) FROM followed GROUP BY p ORDER BY p")
        partitions = every(ask, "tables/followed/partitions", "partitions")
        assert [(it["spec"]["p"], str(it["recordCount"])) for it in partitions] == counts
        latest = ask("GET", "tables/followed/snapshot")["snapshot"]
        assert latest["snapshot"] == snapshots[0]
        assert latest["recordCount"] == len(ours.read("default.followed"))

    ours.sql("CREATE TABLE followed (n INT, p STRING) PARTITIONED BY (p)")
    assert ask("GET", "tables/followed/snapshot", status=404)["resourceType"] == "SNAPSHOT"
    for writer, statements in [
        (ours, ["INSERT INTO followed VALUES (1, 'a'), (2, 'b'), (3, 'c')"]),
        (direct, ["INSERT INTO followed VALUES (4, 'a')", "DELETE FROM followed WHERE p = 'b'"]),
        (ours, ["INSERT INTO followed VALUES (5, 'd')"]),
        # The same id comes back with other rows.
        (direct, ["CALL sys.rollback_to('followed', 3)", "INSERT INTO followed VALUES (6, 'e')"]),
        (
            direct,
            ["CALL sys.expire_snapshots(`table` => 'followed', retain_max => 2, retain_min => 1)"],
        ),
        (direct, ["ALTER TABLE followed ADD s STRING", "INSERT INTO followed VALUES (7, 'a', '')"]),
    ]:
        for statement in statements:
            writer.sql(statement)
        check()
    assert ask("GET", "tables/followed")["schemaId"] == 1

    ask("POST", "tables/followed/partitions/mark", {"specs": [{"p": "a"}]})
    wanted = {"specs": [{"p": "a"}, {"p": "c"}, {"p": "none"}]}
    found = ask("POST", "tables/followed/partitions/list-by-names", wanted)["partitions"]
    assert [it["done"] for it in found] == [True, False]
    assert (
        len(ask("GET", "tables/followed/partitions?partitionNamePattern=p%3Dc%25")["partitions"])
        == 1
    )


def test_a_commit_is_safe_to_repeat_and_must_be_whole(ours, ask):
    ours.sql("CREATE TABLE repeated AS SELECT 1 AS n")
    table = ask("GET", "tables/repeated")
    snapshot = ask("GET", "tables/repeated/snapshots/LATEST")["snapshot"]

    def commit(status=200, request=(), **changes):
        body = {"tableId": table["id"], "snapshot": snapshot | changes, **dict(request)}
        return ask("POST", "tables/repeated/commit", body, status)

    assert commit() == {"success": True}
    assert commit(deltaManifestList="another") == {"success": False}
    assert commit(id=3) == commit(id=-(2**63)) == {"success": False}
    assert commit(id=2, request={"baseSnapshotUuid": "another"}) == {"success": False}
    commit(404, id=2, request={"tableId": "a dropped table's"})
    commit(400, id=2, schemaId=9)
    commit(400, id=2, deltaManifestList="missing")
    commit(400, id=2, baseManifestList="../../../../outside")
    assert ours.read("default.repeated") == [("1",)]


def test_tags_branches_consumers_and_views(ours, ask, served):
    ours.sql("CREATE TABLE kept AS SELECT 1 AS n")
    ask("POST", "tables/kept/tags", {"tagName": "v1", "timeRetained": "1 h"})
    assert ask("POST", "tables/kept/tags", {"tagName": "v1"}, 409)["resourceType"] == "TAG"
    assert ask("GET", "tables/kept/tags?tagNamePrefix=v")["tags"] == ["v1"]
    assert ask("GET", "tables/kept/tags/v1")["tagTimeRetained"] == "3600000 ms"
    assert (
        ask("POST", "tables/kept/branches", {"branch": "b", "fromTag": "x"}, 404)["resourceType"]
        == "TAG"
    )
    ask("POST", "tables/kept/branches", {"branch": "b"})
    assert ask("GET", "tables/kept/branches") == {"branches": ["b"]}
    ask("POST", "tables/kept/consumers/reset", {"consumerId": "c", "nextSnapshotId": 1})
    assert ask("GET", "tables/kept/consumers")["consumers"] == [
        {"consumerId": "c", "nextSnapshot": 1}
    ]
    assert ask("GET", "tables/kept/token")["token"] == {}

    ours.sql("CREATE VIEW seen AS SELECT * FROM kept")
    change = {"action": "addDialect", "dialect": "spark", "query": "SELECT 2"}
    ask("POST", "views/seen", {"changes": [change]})
    ask("POST", "views/seen", {"changes": [change]}, 409)
    assert ask("GET", "view-details")["viewDetails"][0]["schema"]["dialects"]["spark"] == "SELECT 2"

    get = partial(rest.request, served[1], "GET")
    assert get("views")[1]["views"] == [named("seen")["identifier"]]
    assert get("tables?tableNamePattern=kep%25")[1]["tables"] == [named("kept")["identifier"]]
    assert get(f"tables/id/{ask('GET', 'tables/kept')['id']}")[1]["name"] == "kept"


def test_changes_that_only_other_engines_send(ours, ask):
    ours.sql("CREATE TABLE changed (a INT NOT NULL, b ARRAY<ROW<c INT>>, d INT NOT NULL)")
    before_b = {"fieldName": "e", "referenceFieldName": "b", "type": "BEFORE"}
    wider = {"action": "updateColumnType", "newDataType": "BIGINT", "keepNullability": True}
    changes = [
        {"action": "addColumn", "fieldNames": ["e"], "dataType": "INT", "move": before_b},
        {"action": "updateColumnPosition", "move": {"fieldName": "a", "type": "LAST"}},
        wider | {"fieldNames": ["a"]},
        wider | {"fieldNames": ["b", "element", "c"]},
        {"action": "updateColumnNullability", "fieldNames": ["d"], "newNullability": True},
    ]
    ask("POST", "tables/changed", {"changes": changes})
    assert [row[:3] for row in ours.sql("DESCRIBE changed")] == [
        ("e", "INT", "TRUE"),
        ("b", "ARRAY<ROW<`c` BIGINT>>", "TRUE"),
        ("d", "INT", "TRUE"),
        ("a", "BIGINT", "FALSE"),
    ]


def test_a_renamed_table_keeps_its_folder_and_a_damaged_one_can_go(ours, served):
    ours.sql("CREATE TABLE moved AS SELECT 1 AS n")
    ours.sql("ALTER TABLE moved RENAME TO there")
    ours.sql("CREATE TABLE moved AS SELECT 2 AS n")
    assert (ours.read("default.there"), ours.read("default.moved")) == ([("1",)], [("2",)])
    folder = served[0] / "default.db" / "moved"
    (folder / "schema" / "schema-0").write_text("{")
    with pytest.raises(EngineError, match="damaged"):
        ours.read("default.there")
    ours.sql("DROP TABLE there")
    assert not folder.exists()
    assert ours.read("default.moved") == [("2",)]


def test_a_table_of_the_warehouse_is_registered_once(ours, direct, ask, served):
    direct.sql("CREATE TABLE found AS SELECT 1 AS n")
    path = {"path": str(served[0] / "default.db" / "found")}
    ask("POST", "register", named("found") | path)
    ask("POST", "register", named("again") | path, 409)
    ask("POST", "register", named("none") | {"path": str(served[0] / "default.db")}, 400)
    assert ours.read("default.found") == [("1",)]


def test_nothing_outside_the_warehouse_is_read_or_deleted(ours, direct, ask, served):
    outside = Path(f"{served[0]}-2")
    with closing(Ours(outside)) as other:
        other.sql("CREATE TABLE t AS SELECT 1 AS n")
    (served[0] / "link.db").symlink_to(outside / "default.db")
    for path in [
        f"{outside}/default.db/t",
        f"file://{served[0]}/../{outside.name}/default.db/t",
        f"{served[0]}/link.db/t",
        str(served[0]),
    ]:
        files = {"type": "object-table", "path": path}
        for route, body in [
            ("register", named("out") | {"path": path}),
            ("tables", definition("out", path=path)),
            ("tables", definition("out", **{"data-file.external-paths": path})),
            ("tables", named("out") | {"schema": {"options": files}}),
        ]:
            assert "not inside the server's warehouse" in ask("POST", route, body, 400)["message"]
    for name in ("..", "../t", "a/b", "", "nul\0"):
        ask("POST", "tables", definition(name), 400)
        assert rest.request(served[1], "POST", "databases", {"name": name})[0] == 400
    ask("DELETE", "tables/..%2F..%2Fwarehouse-2", status=404)

    # Nor through manifests, which clients write themselves.
    elsewhere = f"'data-file.external-paths' = 'file://{outside}/data'"
    strategy = "'data-file.external-paths.strategy' = 'round-robin'"
    direct.sql(f"CREATE TABLE spread (n INT) WITH ({elsewhere}, {strategy})")
    direct.write("default.spread", [(1,)])
    direct.write("default.spread", [(2,)])
    before = sorted(outside.rglob("*"))
    assert len([it for it in before if it.is_relative_to(outside / "data") and it.is_file()]) == 2
    ask("POST", "register", named("spread") | {"path": f"{served[0]}/default.db/spread"})
    rollback = {"instant": {"type": "snapshot", "snapshotId": 1}}
    rest.request(served[1], "POST", "databases/default/tables/spread/rollback", rollback)
    ours.sql("DROP TABLE spread")
    assert sorted(outside.rglob("*")) == before
    assert not (served[0] / "default.db" / "spread").exists()


def test_a_warehouse_of_javas_is_registered_and_survives_a_move(warehouse, tmp_path):
    with rest.start(warehouse, "--register") as server:
        names = rest.request(server.url, "GET", "tables")[1]["tables"]
    assert len(names) == len(list(warehouse.glob("*.db/*/schema"))) > 10
    moved = shutil.move(warehouse, tmp_path / "moved")
    with rest.start(moved, "--register") as server:
        assert "registered 0 more" in server.log.read_text()
        for name in names:
            path = f"databases/{name['database']}/tables/{name['object']}"
            status, table = rest.request(server.url, "GET", path)
            assert status == 200, json.dumps(table)
            assert table["path"].startswith(f"file://{moved}/")
