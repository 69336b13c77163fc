"""Our REST client, against a proxy that makes our server act as other servers do."""

import base64
import hashlib
import json
from collections import Counter
from urllib.parse import parse_qsl

import pytest
from pypaimon.api.auth.dlf_signer import DLFDefaultSigner, DLFOpenApiSigner
from pypaimon.api.token_loader import DLFToken
from pypaimon.api.typedef import RESTAuthParameter

from engines.process import EngineError
from engines.rows import spelled
from servers import proxy, rest
from servers.minio import BUCKET
from servers.process import HOST, free_port

ODD_NAME = "a b+c%2F&d=é?#*~"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with rest.start(tmp_path_factory.mktemp("served")) as running:
        yield running.url


def in_pages_of_one(call):
    if call.method == "GET" and call.path.endswith(("databases", "tables", "views", "-details")):
        call.target += "&maxResults=1" if "?" in call.target else "?maxResults=1"
    return call.forward()


def use_odd_names(ours, database, odd=ODD_NAME):
    ours.sql(f"CREATE DATABASE `{database}`")
    for name in (odd, "z"):
        ours.sql(f"CREATE TABLE `{database}`.`{name}` AS SELECT 1 AS n")
    assert ours.sql(f"SHOW TABLES FROM `{database}`") == [(odd,), ("z",)]
    assert ours.sql(f"SELECT * FROM `{database}`.`{odd}`") == [("1",)]
    ours.sql(f"DROP DATABASE `{database}` CASCADE")


def test_lists_come_in_pages_and_names_stay_text(server):
    with proxy.start(server, in_pages_of_one) as url, rest.session(rest.options(url)) as ours:
        use_odd_names(ours, f"x'; --{ODD_NAME}")


def judge_of_signatures(signer, keys, judged):
    """Lets in only what pypaimon would have signed alike."""
    spelling = {name.lower(): name for name in ("Accept", "Content-MD5", "Content-Type", "Date")}

    def handle(call):
        query = dict(parse_qsl(call.target.partition("?")[2]))
        request = RESTAuthParameter(call.method, call.path, call.body.decode(), query)
        headers = {spelling.get(name, name): value for name, value in call.headers.items()}
        token = keys()
        md5 = base64.b64encode(hashlib.md5(call.body).digest()).decode() if call.body else None
        is_right = (
            headers["authorization"] == signer.authorization(request, token, HOST, headers)
            and headers.get("Content-MD5") == md5
            and token.security_token in headers.values()
        )
        judged[call.method, bool(query)] += 1
        return in_pages_of_one(call) if is_right else (401, {"message": "wrong signature"})

    return handle


def dlf(url, **more):
    options = {"metastore": "rest", "uri": url, "warehouse": "paimon", "token.provider": "dlf"}
    more = {"region": "cn-hangzhou", **more}
    return options | {f"dlf.{key.replace('_', '-')}": value for key, value in more.items()}


@pytest.mark.parametrize(
    ("algorithm", "signer"),
    [("default", DLFDefaultSigner("cn-hangzhou")), ("openapi", DLFOpenApiSigner())],
)
def test_dlf_signatures_are_pypaimons(server, algorithm, signer):
    judged = Counter()
    judge = judge_of_signatures(signer, lambda: DLFToken("id", "secret", "sts"), judged)
    keys = {"signing_algorithm": algorithm, "access_key_id": "id", "security_token": "sts"}
    with proxy.start(server, judge) as url:
        with rest.session(dlf(url, access_key_secret="secret", **keys)) as ours:
            # In a query, pypaimon escapes a space, `*` and `~` otherwise than Java and we do.
            use_odd_names(ours, f"{algorithm} {ODD_NAME}", "a+b%2F&c=é?#")
        with (
            pytest.raises(EngineError, match="wrong signature"),
            rest.session(dlf(url, access_key_secret="other", **keys)),
        ):
            pass
    assert judged.keys() == {("GET", True), ("GET", False), ("POST", False), ("DELETE", False)}


@pytest.mark.parametrize("loader", ["local_file", "ecs"])
def test_dlf_keys_are_loaded_again_when_they_expire(server, tmp_path, loader):
    file = tmp_path / "keys.json"

    def issue(name):
        keys = dict.fromkeys(["AccessKeyId", "AccessKeySecret", "SecurityToken"], name)
        file.write_text(json.dumps(keys | {"Expiration": "2020-01-01T00:00:00Z"}))

    def current():
        return DLFToken(*list(json.loads(file.read_text()).values())[:3])

    def metadata_service(call):
        return (200, json.loads(file.read_text())) if call.path == "/roles/r" else (404, {})

    judge = judge_of_signatures(DLFDefaultSigner("cn-hangzhou"), current, Counter())
    issue("first")
    with proxy.start(server, judge) as url, proxy.start(server, metadata_service) as service:
        ecs = {"token_ecs_metadata_url": f"{service}/roles/", "token_ecs_role_name": "r"}
        with rest.session(dlf(url, token_loader=loader, token_path=str(file), **ecs)) as ours:
            issue("second")
            assert ("default",) in ours.sql("SHOW DATABASES")


def test_files_are_reached_with_data_tokens_that_are_renewed(minio, prefix, tmp_path):
    handed_out = {"token": minio.options(), "expiresAtMillis": 0}
    asked = []

    def hand_out_keys(call):
        status, answer = call.forward()
        if call.path == "/v1/config":
            answer["defaults"]["data-token.enabled"] = "true"
        if call.path.endswith("/token"):
            asked.append(call.path)
            return status, handed_out
        return status, answer

    keys = [f"--option={key}={value}" for key, value in minio.options().items()]
    wrong = minio.options() | {"s3.secret-key": "wrong"}
    with (
        rest.start(f"s3://{BUCKET}/{prefix}", *keys, "--store", tmp_path / "store") as server,
        proxy.start(server.url, hand_out_keys) as url,
        rest.session(rest.options(url) | wrong) as ours,
    ):
        ours.sql("CREATE TABLE t AS SELECT 1 AS n")
        ours.sql("CREATE TABLE f WITH ('type' = 'format-table') AS SELECT * FROM t")
        assert ours.read("default.f") == [("1",)]

        # Those keys had expired, so these take their place, and they last.
        handed_out = {"token": minio.reader_options(), "expiresAtMillis": 2**62}
        asked.clear()
        with pytest.raises(EngineError, match=r"AccessDenied|403"):
            ours.write("default.t", [(2,)])
        assert ours.read("default.t") == [("1",)]
        assert len(asked) == 1
        ours.sql("DROP TABLE t")
        ours.sql("DROP TABLE f")
    assert minio.files(prefix) == []


@pytest.mark.parametrize("rules", [{"filter": ["{}"]}, {"columnMasking": {"n": "{}"}}])
def test_a_table_with_row_filters_or_masks_is_refused(server, rules):
    in_force = {}

    def guard(call):
        status, answer = call.forward()
        if call.path.endswith("/tables/guarded") and "schema" in answer:
            answer["schema"]["options"]["query-auth.enabled"] = "true"
        return status, in_force if call.path.endswith("/auth") else answer

    with proxy.start(server, guard) as url, rest.session(rest.options(url)) as ours:
        ours.sql("CREATE TABLE guarded AS SELECT 1 AS n")
        assert ours.read("default.guarded") == [("1",)]
        in_force.update(rules)
        for source in ("guarded", "`guarded$files`", "'pvfs://lake/default/guarded/bucket-0'"):
            with pytest.raises(EngineError, match="row filters or column masks"):
                ours.sql(f"SELECT * FROM {source}")
        ours.sql("DROP TABLE guarded")


@pytest.mark.parametrize("fault", ["answer lost", "request lost", "busy"])
def test_a_commit_that_fails_on_the_way_lands_once(server, fault):
    commits = []

    def fail_once(call):
        if call.path.endswith("/commit"):
            commits.append(json.loads(call.body))
            if len(commits) == 1:
                if fault == "answer lost":
                    call.forward()
                return (429, {}) if fault == "busy" else None
        return call.forward()

    with proxy.start(server, fail_once) as url, rest.session(rest.options(url)) as ours:
        ours.sql(f"CREATE TABLE `{fault}` (n INT, p STRING) PARTITIONED BY (p)")
        ours.write(f"default.{fault}", [(1, "a"), (2, "a")])
        assert ours.read(f"default.{fault}") == spelled([(1, "a"), (2, "a")])
    assert [(it["spec"], it["recordCount"]) for it in commits[0]["statistics"]] == [({"p": "a"}, 2)]


@pytest.mark.parametrize("successor", ["(n INT)", "AS SELECT 2 AS n"])
def test_a_table_that_is_replaced_in_a_statement_is_not_mistaken(server, successor):
    pending = ["ALTER TABLE swapped RENAME TO former", f"CREATE TABLE swapped {successor}"]

    def swap(call):
        while pending and call.path.endswith("/swapped/snapshot"):
            other.sql(pending.pop(0))
        return call.forward()

    with (
        proxy.start(server, swap) as url,
        rest.session(rest.options(url)) as ours,
        rest.session(rest.options(server)) as other,
    ):
        other.sql("CREATE TABLE swapped AS SELECT 1 AS n")
        with pytest.raises(EngineError, match="dropped or replaced"):
            ours.read("default.swapped")
        other.sql("DROP TABLE swapped")
        other.sql("DROP TABLE former")


def test_history_is_changed_by_the_server(server):
    changes = []

    def note(call):
        if call.method != "GET" and "/history" in call.path:
            changes.append(f"{call.method} {call.path.partition('/history')[2]}")
        return call.forward()

    with proxy.start(server, note) as url, rest.session(rest.options(url)) as ours:
        ours.sql("CREATE TABLE history AS SELECT 1 AS n")
        ours.sql("CALL sys.create_tag('default.history', 'v1', 1, '1 d')")
        ours.sql("CALL sys.create_branch('default.history', 'a', 'v1')")
        ours.sql("CALL sys.rename_branch('default.history', 'a', 'b')")
        ours.sql("ALTER TABLE `history$branch_b` ADD s STRING DEFAULT 'x' COMMENT 'new' FIRST")
        ours.sql("INSERT INTO `history$branch_b` VALUES ('y', 2)")
        ours.sql("CALL sys.fast_forward('default.history', 'b')")
        assert ours.read("default.history") == spelled([(None, 1), ("y", 2)])
        ours.sql("CALL sys.delete_branch('default.history', 'b')")
        ours.sql("CALL sys.rollback_to(`table` => 'default.history', tag => 'v1')")
        ours.sql("CALL sys.delete_tag('default.history', 'v1')")
        assert ours.read("default.history") == spelled([(None, 1)])
    assert changes == [
        "POST /commit",
        "POST /tags",
        "POST /branches",
        "POST /branches/a/rename",
        "POST %24branch_b",
        "POST %24branch_b/commit",
        "POST /branches/b/forward",
        "DELETE /branches/b",
        "POST /rollback",
        "DELETE /tags/v1",
    ]


def test_definitions_are_changed_by_the_server(server):
    with proxy.start(server) as url, rest.session(rest.options(url)) as ours:
        ours.sql("CREATE DATABASE defined WITH ('a' = '1')")
        ours.sql("ALTER DATABASE defined SET ('b' = '2')")
        ours.sql("USE defined")
        ours.sql(
            "CREATE TABLE t (a INT, b ROW<c ARRAY<INT>, d MAP<STRING, INT>>, e INT) COMMENT 'c'"
        )
        ours.sql("ALTER TABLE t MODIFY a BIGINT COMMENT 'wider' AFTER b")
        ours.sql("ALTER TABLE t RENAME a TO f")
        ours.sql("ALTER TABLE t DROP e")
        ours.sql("ALTER TABLE t SET ('k' = 'v')")
        ours.sql("ALTER TABLE t RESET ('k')")
        ours.sql("ALTER TABLE t RENAME TO u")
        ours.sql("CREATE VIEW v AS SELECT f FROM u")
        ours.sql("CREATE OR REPLACE VIEW v AS SELECT f, b FROM u")
        ours.sql("ALTER VIEW v RENAME TO w")
        assert [row[0] for row in ours.sql("DESCRIBE u")] == ["b", "f"]
        assert next(row[:2] for row in ours.sql("DESCRIBE w")) == ("f", "BIGINT")


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ((401, {"message": f"Bearer {rest.TOKEN} is unknown"}), r"refused: Bearer \*+ is unknown"),
        ((500, "<html>"), "failed: HTTP 500"),
        (
            (200, {"defaults": rest.TOKEN}),
            "failed: its answer is not one of Paimon's REST protocol",
        ),
        (None, "error sending request"),
    ],
)
def test_a_failure_names_the_address_and_no_secret(server, answer, message):
    with proxy.start(server, lambda _: answer) as url:
        error = error_at_opening(rest.options(url))
    assert error.match(f"{url}.*{message}")


def test_a_server_that_is_down(server):
    url = f"http://{HOST}:{free_port()}"
    assert error_at_opening(rest.options(url)).match(
        f"cannot reach the catalog at {url}: .*refused"
    )
    assert error_at_opening(rest.options(server) | {"warehouse": "x"}).match("set 'warehouse' to")
    with_password = rest.options(f"http://me:{rest.TOKEN}@{HOST}:1")
    assert error_at_opening(with_password).match("no user, password or query")


def error_at_opening(options):
    with pytest.raises(EngineError) as error, rest.session(options):
        pass
    assert rest.TOKEN not in str(error.value).partition("\nin ")[0]
    return error
