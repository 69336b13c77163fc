"""What Gravitino adds to the conformance suite: catalogs by name, and its own spellings."""

from contextlib import closing

import pytest

from engines.ours import Ours
from engines.process import EngineError
from servers.gravitino import TOKEN, Catalog


def declare(options):
    pairs = ", ".join(f"'{key}' = '{value}'" for key, value in options.items())
    return f"CREATE CATALOG metalake WITH ('type' = 'paimon', {pairs})"


@pytest.fixture
def ours(gravitino, tmp_path):
    properties = {
        "catalog-backend": "FILESYSTEM",
        "warehouse": str(tmp_path / "lake"),
        "flink.bypass.table-default.file.format": "orc",
        "spark.bypass.other": "engine",
    }
    with closing(Ours(tmp_path / "lake")) as backend, closing(Ours(tmp_path / "own")) as engine:
        gravitino.catalogs["files"] = Catalog("lakehouse-paimon", properties, backend)
        gravitino.catalogs["iceberg"] = Catalog("lakehouse-iceberg", {})
        engine.sql(declare(gravitino.metalake_options()))
        engine.sql("USE CATALOG files")
        yield engine


def test_catalogs_appear_by_name(ours, gravitino, tmp_path):
    assert ours.sql("SHOW CATALOGS") == [("files",), ("paimon",)]
    options = dict(ours.sql("SELECT * FROM sys.catalog_options"))
    assert options == {
        "type": "paimon",
        "metastore": "filesystem",
        "warehouse": str(tmp_path / "lake"),
        "table-default.file.format": "orc",
    }
    assert TOKEN not in ours.sql("SHOW CREATE CATALOG files")[0][0]
    ours.sql("CREATE TABLE t AS SELECT 1 AS a")
    assert list((tmp_path / "lake/default.db/t").glob("bucket-0/*.orc"))

    gravitino.catalogs["later"] = gravitino.catalogs["files"]
    assert ours.sql("SELECT * FROM later.`default`.t") == [("1",)]
    ours.sql("USE CATALOG paimon")
    ours.sql("DROP CATALOG metalake")
    assert ours.sql("SHOW CATALOGS") == [("paimon",)]


def test_a_config_file_names_the_metalake(ours, gravitino, tmp_path, monkeypatch):
    options = gravitino.metalake_options() | {"gravitino.token": "${env:LAKE_TOKEN}"}
    lines = [f"{key} = '{value}'" for key, value in options.items()]
    config = tmp_path / "config.toml"
    config.write_text("\n".join(["default-catalog = 'files'", "[catalogs.metalake]", *lines]))
    monkeypatch.setenv("PAIMON_SQL_CONFIG", str(config))
    monkeypatch.setenv("LAKE_TOKEN", TOKEN)
    ours.sql("CREATE TABLE t AS SELECT 1 AS a")
    with closing(Ours(tmp_path / "own")) as configured:
        configured.sql("USE CATALOG files")
        assert configured.read("t") == [("1",)]


@pytest.mark.parametrize(
    ("options", "number", "fields", "stored"),
    [
        ("'bucket-key' = 'id', 'bucket' = '4'", 4, ["id"], {"bucket-key": "id", "bucket": "4"}),
        ("'bucket' = '4'", 4, [], {"bucket": "4"}),
        ("'bucket-key' = 'id'", -1, [], {"bucket": "-1"}),
    ],
)
def test_buckets_are_a_hash_distribution(ours, gravitino, options, number, fields, stored):
    ours.sql(f"CREATE TABLE t (id INT PRIMARY KEY NOT ENFORCED) WITH ({options})")
    [body] = [body for method, _, body in gravitino.requests if method == "POST"]
    arguments = [{"type": "field", "fieldName": [name]} for name in fields]
    assert body["distribution"] == {"strategy": "hash", "number": number, "funcArgs": arguments}
    assert dict(ours.sql("SELECT * FROM `t$options` WHERE `key` LIKE 'bucket%'")) == stored


def test_types_pass_through_unchanged(ours):
    columns = """(
        a BOOLEAN NOT NULL, b TINYINT, c SMALLINT, d BIGINT, e FLOAT, f DOUBLE, g DECIMAL(20, 3),
        h CHAR(2), i VARCHAR(9), j BINARY(4), k BYTES, l DATE, m TIME(3), n TIMESTAMP(9),
        o TIMESTAMP_LTZ(3), p ARRAY<INT NOT NULL>, q MAP<STRING, ROW<x INT NOT NULL 'An x'>>,
        r MULTISET<STRING> COMMENT 'A bag')"""
    for table in ("t", "paimon.`default`.t"):
        ours.sql(f"CREATE TABLE {table} {columns}")
        ours.sql(f"ALTER TABLE {table} MODIFY (a BOOLEAN COMMENT 'Why', b INT AFTER c)")
    assert ours.sql("DESCRIBE t") == ours.sql("DESCRIBE paimon.`default`.t")
    with pytest.raises(EngineError, match="Gravitino's API has no type for VARBINARY"):
        ours.sql("CREATE TABLE u (a VARBINARY(3))")


def test_refusals_name_the_server(ours, gravitino, tmp_path):
    options = gravitino.metalake_options()
    ours.sql("CREATE TABLE t (a INT)")
    gravitino.forbidden_tables.add("t")
    with pytest.raises(EngineError, match=f"at {options['uri']} refused: User is not authorized"):
        ours.read("t")
    with closing(Ours(tmp_path / "own")) as other:
        for wrong, message in [
            ({"gravitino.token": "hush"}, "refused: .*401"),
            ({"metalake": "a/../the_lake"}, "refused: Metalake does not exist"),
            ({"catalog": "iceberg"}, "`iceberg` is not a Paimon catalog"),
        ]:
            with pytest.raises(EngineError, match=message):
                other.sql(declare(options | wrong))
