"""The JDBC and Hive catalogs, shared with Java Paimon, and their failures."""

import re
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import datetime

import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet
import pytest

from engines.java import Java, start_jvm
from engines.ours import Ours
from engines.process import EngineError
from servers import gateway
from servers.minio import BUCKET
from servers.process import HOST, free_port

ALL = pytest.mark.parametrize("kind", ["postgres", "mysql", "hive"])
# Java 0.9 has no lock for PostgreSQL.
LOCKING = pytest.mark.parametrize("kind", ["mysql", "hive"])


@pytest.fixture(scope="module")
def jvm(tmp_path_factory):
    """With Hive's client and the JDBC drivers."""
    folder = tmp_path_factory.mktemp("jvm")
    with closing(start_jvm(folder, "JAVA_METASTORES_CLASSPATH")) as process:
        yield process


@pytest.fixture
def kind():
    return "hive"


@pytest.fixture
def options(request, kind):
    place = {"own_database": True} if kind == "postgres" else {}
    return request.getfixturevalue(kind).catalog_options(**place) | {"lock.enabled": "true"}


@pytest.fixture
def db(request):
    return re.sub(r"\W", "_", request.node.name.removeprefix("test_"))


@pytest.fixture
def ours(tmp_path, options, db):
    with closing(Ours(tmp_path, options)) as engine:
        engine.sql(f"CREATE DATABASE {db}")
        engine.sql(f"USE {db}")
        yield engine


@pytest.fixture
def java(jvm, tmp_path, options, kind):
    return Java(jvm, tmp_path, options | {"lock.enabled": str(kind != "postgres").lower()})


@pytest.fixture
def metastore(jvm, hive, db):
    """Runs an action of `java/Metastore.java` on a table, with Hive's own client."""
    uri = hive.catalog_options()["uri"]

    def ask(action, table, database=db, **request):
        where = {"warehouse": uri, "table": f"{database}.{table}"}
        return jvm.ask({"action": f"metastore-{action}", **where, **request})

    return ask


def create_catalog(options):
    pairs = ", ".join(f"'{key}' = '{value}'" for key, value in options.items())
    return f"CREATE CATALOG other WITH ('type' = 'paimon', {pairs})"


def failure(engine, statement):
    with pytest.raises(EngineError) as raised:
        engine.sql(statement)
    return str(raised.value).rpartition("\nin {")[0]


@ALL
def test_java_reads_and_writes_our_tables(ours, java, db):
    ours.sql(
        "CREATE TABLE a (id INT, dt STRING, PRIMARY KEY (id, dt) NOT ENFORCED) PARTITIONED BY (dt) "
        "WITH ('bucket' = '1', 'metastore.partitioned-table' = 'true')"
    )
    ours.write("a", [(1, "x")])
    ours.sql("ALTER TABLE a ADD v INT")
    ours.sql("ALTER TABLE a RENAME TO t")
    ours.sql("CREATE VIEW v AS SELECT * FROM t")
    assert java.tables()[db] == ["t"]
    java.write(f"{db}.t", [(2, "y", 7)])
    assert java.read(f"{db}.t") == ours.read("t") == [("1", "x", "NULL"), ("2", "y", "7")]


@ALL
def test_we_use_what_java_has_set_up(java, tmp_path, options, db):
    java.create(f"{db}.t", ["a", "b"])
    java.write(f"{db}.t", [("1", "x")])
    with closing(Ours(tmp_path, options)) as ours:
        assert ours.sql(f"SHOW TABLES FROM {db}") == [("t",)]
        ours.write(f"{db}.t", [("2", "y")])
        ours.sql(f"CREATE VIEW {db}.v AS SELECT b FROM {db}.t")
        assert ours.read(f"{db}.v") == [("x",), ("y",)]
        assert java.read(f"{db}.t") == [("1", "x"), ("2", "y")]
        ours.sql(f"DROP DATABASE {db} CASCADE")
    assert db not in java.tables()


@LOCKING
def test_we_commit_beside_java(ours, java, db):
    ours.sql("CREATE TABLE t (who STRING, n INT)")

    def write(engine, who):
        for n in range(8):
            engine.write(f"{db}.t", [(who, n)])

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(write, [java, ours], ["java", "ours"]))
    expected = [(who, str(n)) for who in ("java", "ours") for n in range(8)]
    assert java.read(f"{db}.t") == ours.read("t") == expected


@LOCKING
def test_a_lock_that_java_holds_stops_our_commit(ours, java, db):
    ours.sql("CREATE TABLE t (a INT) WITH ('commit.max-retries' = '0')")
    ours.sql("ALTER CATALOG paimon SET ('lock-acquire-timeout' = '100 ms')")
    with java.locked(f"{db}.t"):
        assert f"`{db}.t` is still locked" in failure(ours, "INSERT INTO t VALUES (1)")
    ours.write("t", [(2,)])
    assert java.read(f"{db}.t") == [("2",)]


@ALL
def test_the_lock_alone_guards_a_store_without_conditions(options, minio, kind, db):
    def write(writer):
        with closing(Ours(warehouse, options)) as ours:
            for n in range(4):
                ours.write(f"{db}.t", [(writer, n)])

    with gateway.start(minio) as careless:
        careless.rules = gateway.careless_s3
        warehouse = f"s3://{BUCKET}/{db}_{kind}"
        del options["lock.enabled"]
        options |= minio.options() | {"s3.endpoint": careless.url, "location-in-properties": "true"}
        with closing(Ours(warehouse, options)) as ours, ThreadPoolExecutor(3) as pool:
            ours.sql(f"CREATE DATABASE {db}")
            ours.sql(f"CREATE TABLE {db}.t (writer INT, n INT)")
            list(pool.map(write, range(3)))
            ours.sql(f"ALTER TABLE {db}.t RENAME TO u")
            assert len(set(ours.read(f"{db}.u"))) == 12
            ours.sql(f"DROP DATABASE {db} CASCADE")
    assert minio.files(f"{db}_{kind}/") == []


@pytest.mark.parametrize("kind", ["postgres"])
def test_jdbc_rows(ours, options, postgres, db):
    def rows(statement):
        return postgres.sql(options["uri"].rpartition("/")[2], statement)

    ours.sql("CREATE TABLE `it's ?` (a INT PRIMARY KEY NOT ENFORCED) WITH ('bucket' = '2')")
    ours.sql("ALTER TABLE `it's ?` RENAME TO t")
    ours.sql("CREATE VIEW v AS SELECT 1 AS one")
    assert rows("SELECT * FROM paimon_tables") == [f"jdbc|{db}|t"]
    properties = "SELECT table_name, property_key, property_value FROM paimon_table_properties"
    assert sorted(rows(properties)) == ["t|bucket-key|a", "t|bucket|2", "t|primary-key|a"]
    assert rows("SELECT view_schema::json ->> 'query' FROM paimon_views") == ["SELECT 1 AS one"]
    # The lock of a writer that died.
    rows(f"INSERT INTO paimon_distributed_locks VALUES ('jdbc.{db}.t', '2020-01-01', 480)")
    ours.write("t", [(1,)])
    assert rows("SELECT * FROM paimon_distributed_locks") == []


def test_hive_record_is_javas(ours, java, metastore, db):
    java.create(f"{db}.theirs", ["a", "b"])
    ours.sql("CREATE TABLE Ours (a STRING, b STRING)")
    theirs, own = metastore("describe", "theirs"), metastore("describe", "ours")
    assert own.pop("location") == theirs.pop("location").replace("theirs", "ours")
    for key in ("table_type", "storage_handler"):
        assert own["parameters"][key] == theirs["parameters"][key]
    assert {**own, "parameters": None} == {**theirs, "parameters": None}

    ours.sql("ALTER TABLE OURS SET ('k' = 'v', 'gone' = 'soon')")
    ours.sql("ALTER TABLE ours RESET ('gone')")
    ours.sql("ALTER TABLE ours ADD Cc MAP<STRING, ROW<p DECIMAL(5, 1), t TIME>>")
    own = metastore("describe", "ours")
    assert own["columns"][2] == "cc map<string,struct<p:decimal(5,1),t:string>>"
    assert (own["parameters"]["k"], own["parameters"].get("gone")) == ("v", None)
    assert ours.sql(f"SELECT A, cC FROM {db.upper()}.oUrs") == []
    assert "only ASCII letters" in failure(ours, "CREATE TABLE `a-b` (a INT)")


def test_an_alter_that_hive_refuses_changes_nothing(ours):
    ours.sql("CREATE TABLE t (a INT, b INT) PARTITIONED BY (b)")
    message = failure(ours, "ALTER TABLE t SET ('metastore.partitioned-table' = 'true')")
    assert "refused: partition keys can not be changed" in message
    assert ours.sql("SELECT COUNT(*) FROM `t$schemas`") == [("1",)]
    ours.sql("CREATE TABLE tagged (a INT) WITH ('metastore.tag-to-partition' = 'dt')")
    assert "only Java keeps up" in failure(ours, "INSERT INTO tagged VALUES (1)")


def test_hive_partitions_follow_commits(ours, metastore, tmp_path, db):
    def listed(table="t"):
        return metastore("describe", table)["partitions"]

    ours.sql(
        "CREATE TABLE t (a INT, dt STRING) PARTITIONED BY (dt) "
        "WITH ('metastore.partitioned-table' = 'true')"
    )
    ours.write("t", [(1, "a"), (2, "b/c"), (3, "d")])
    folder = f"file:{tmp_path}/{db}.db/t"
    assert listed() == {
        "a": f"{folder}/dt=a",
        "b/c": f"{folder}/dt=b%2Fc",
        "d": f"{folder}/dt=d",
    }
    ours.sql(f"CALL sys.create_tag('{db}.t', 'full')")
    ours.sql("ALTER TABLE t DROP PARTITION (dt = 'b/c')")
    assert listed().keys() == {"a", "d"}
    ours.sql(f"CALL sys.rollback_to(`table` => '{db}.t', tag => 'full')")
    ours.sql("MSCK REPAIR TABLE t")
    assert listed().keys() == {"a", "b/c", "d"}
    ours.sql(f"CALL sys.create_branch('{db}.t', 'b', 'full')")
    ours.write("t", [(4, "e")])
    ours.sql("TRUNCATE TABLE t")
    ours.sql("ALTER TABLE t RENAME TO u")
    assert listed("u").keys() == {"a", "b/c", "d"}
    assert listed("u")["a"] == f"file:{tmp_path}/{db}.db/u/dt=a"


def test_plain_hive_tables_join_paimon(ours, metastore, tmp_path):
    def write(writer, folder, **columns):
        (tmp_path / folder).mkdir(parents=True)
        writer.write_table(pa.table(columns), tmp_path / folder / "000000_0")
        return str(tmp_path / folder)

    def register(table, folder, file_format, columns, partitions=(), **parameters):
        request = {"value": file_format, "columns": columns, "rows": list(partitions)}
        metastore("create", table, options={"location": folder, **parameters}, **request)

    names = write(pa.orc, "names", id=[1, 2], name=["pen", "ink"])
    register("names", names, "orc", ["id bigint", "name string"])
    partitions = [
        ["2024", write(pa.parquet, "sales/yr=2024", ID=[1, 2], n=[10, 20])],
        ["2025", write(pa.parquet, "elsewhere", ID=[1], n=[5])],
        ["2026", str(tmp_path / "empty")],
    ]
    write(pa.parquet, "sales/yr=1999", ID=[1], n=[999])
    register("sales", str(tmp_path / "sales"), "parquet", ["id bigint", "n bigint"], partitions)
    register("acid", names, "orc", ["id bigint"], transactional="true")
    register("text", names, "text", ["id bigint"])
    ours.sql("CREATE TABLE prices AS SELECT * FROM (VALUES (1, 2), (2, 3)) AS given (id, price)")

    assert ours.sql(
        "SELECT NAME, yr + 1, n * price FROM sales JOIN names USING (id) JOIN prices USING (id) "
        "ORDER BY 3"
    ) == [("pen", "2026", "10"), ("pen", "2025", "20"), ("ink", "2025", "60")]
    assert ours.sql("SELECT SUM(n) FROM sales WHERE yr = 2025") == [("5",)]
    assert len(ours.sql("SHOW TABLES")) == 5
    assert "transactional" in failure(ours, "SELECT * FROM acid")
    assert "neither Paimon, Parquet nor ORC" in failure(ours, "SELECT * FROM text")
    failure(ours, "INSERT INTO names VALUES (3, 'cap')")
    assert "metastore" in failure(ours, "ALTER TABLE sales ADD PARTITION (yr = 1999)")
    ours.sql("DROP TABLE names")
    assert [file.name for file in (tmp_path / "names").iterdir()] == ["000000_0"]


@pytest.mark.parametrize("file_format", ["parquet", "orc"])
def test_plain_files_of_hive_and_of_spark(ours, metastore, tmp_path, file_format):
    """They spell names differently, and Parquet's INT96 timestamps reach beyond nanoseconds."""
    at = datetime(9999 if file_format == "parquet" else 2024, 12, 31, 1, 2, 3)
    partitions = []
    for year, key, field in [(1, "id", "aa"), (2, "Id", "Aa")]:
        folder = tmp_path / "t" / str(year)
        folder.mkdir(parents=True)
        entries = pa.map_(pa.string(), pa.struct({field: pa.int64()}))
        nested = {"l": [[{field: year}]], "m": pa.array([[("k", {field: year})]], entries)}
        rows = pa.table({key: [year], "ts": [at], **nested})
        if file_format == "orc":
            pa.orc.write_table(rows, folder / "0")
        else:
            as_hive = {"use_deprecated_int96_timestamps": True, "store_schema": False}
            pa.parquet.write_table(rows, folder / "0", **as_hive)
        partitions.append([str(year), str(folder)])
    row = "struct<aa:bigint>"
    columns = ["id bigint", "ts timestamp", f"l array<{row}>", f"m map<string,{row}>"]
    request = {"value": file_format, "columns": columns, "rows": partitions}
    metastore("create", "t", options={"location": str(tmp_path / "t")}, **request)
    query = "SELECT id, ts, l[1].aa, m['k'].aa FROM t"
    expected = [(year, str(at), year, year) for year in "12"]
    assert ours.sql(f"{query} ORDER BY 1") == expected
    assert ours.sql(f"{query} WHERE yr = 1") == expected[:1]
    assert ours.sql("SELECT COUNT(*) FROM t") == [("2",)]


def test_external_hive_tables_outlast_a_drop(ours, metastore, tmp_path):
    create = f"CREATE TABLE t (a INT) WITH ('path' = '{tmp_path}/kept')"
    ours.sql(create)
    ours.write("t", [(1,)])
    assert metastore("describe", "t")["type"] == "EXTERNAL_TABLE"
    ours.sql("DROP TABLE t")
    assert "catalog does not list" in failure(ours, create.replace("a INT", "b INT"))
    ours.sql(create)
    assert ours.read("t") == [("1",)]


def test_hive_site_and_location_in_properties(ours, options, metastore, tmp_path, db):
    uris = f"thrift://{HOST}:{free_port()},{options['uri']}"
    site = {"hive.metastore.uris": uris, "location-in-properties": "true"}
    text = "".join(
        f"<property><name>{k}</name><value>{v}</value></property>" for k, v in site.items()
    )
    (tmp_path / "hive-site.xml").write_text(f"<configuration>{text}</configuration>")
    ours.sql(create_catalog({"metastore": "hive", "hive-conf-dir": tmp_path}))
    # The metastore knows the folder of the first database, and not that of the second.
    ours.sql(f"CREATE DATABASE other.unseen WITH ('location' = '{tmp_path}/unseen.db')")
    for database in (db, "unseen"):
        ours.sql(f"CREATE TABLE other.{database}.t AS SELECT 1 AS a")
        parameters = metastore("describe", "t", database)["parameters"]
        assert parameters["paimon_location"] == f"file://{tmp_path}/{database}.db/t"
        ours.sql(f"ALTER TABLE {database}.t RENAME TO u")
        assert ours.read(f"{database}.u") == [("1",)]
        ours.sql(f"DROP TABLE {database}.u")
        assert not list((tmp_path / f"{database}.db").iterdir())


@pytest.mark.parametrize("kind", ["postgres", "mysql"])
def test_a_wrong_password_is_refused_and_not_shown(ours, options, tmp_path):
    address = options["uri"].partition("?")[0]
    wrong = {"uri": f"{address}?password=hush", "warehouse": tmp_path}
    message = failure(ours, create_catalog(options | wrong))
    assert message.startswith(f"the catalog at {address} refused: ")
    assert "password" in message
    assert "hush" not in message


def test_a_server_of_another_protocol_is_named(tmp_path):
    def answer():
        with listener.accept()[0] as connection:
            connection.recv(1000)
            connection.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n")

    with socket.create_server((HOST, 0)) as listener, closing(Ours(tmp_path)) as ours:
        threading.Thread(target=answer).start()
        uri = f"thrift://{HOST}:{listener.getsockname()[1]}"
        message = failure(ours, create_catalog({"metastore": "hive", "uri": uri}))
    assert f"{uri}: it does not answer as a Hive metastore does" in message


@pytest.mark.parametrize("is_silent", [False, True])
def test_an_unreachable_catalog_is_named(tmp_path, is_silent):
    """The port is ours, and either refuses connections or never answers on them."""

    def fails(metastore, uri):
        secrets = {"jdbc.password": "hush", "gravitino.token": "hush"}
        options = {"metastore": metastore, "uri": uri, "warehouse": tmp_path, "metalake": "m"}
        with closing(Ours(tmp_path)) as ours:
            message = failure(ours, create_catalog(options | secrets))
        assert message.startswith(f"cannot reach the catalog at {uri}: ")
        assert re.search("no answer|timed out" if is_silent else "refused", message)
        assert "hush" not in message

    with socket.socket() as listener, ThreadPoolExecutor(4) as pool:
        listener.bind((HOST, 0))
        if is_silent:
            listener.listen()
        at = f"//{HOST}:{listener.getsockname()[1]}"
        uris = [f"jdbc:postgresql:{at}/d", f"jdbc:mysql:{at}/d", f"thrift:{at}", f"http:{at}"]
        list(pool.map(fails, ["jdbc", "jdbc", "hive", "gravitino"], uris))
