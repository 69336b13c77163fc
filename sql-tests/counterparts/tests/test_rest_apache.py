"""Apache's clients create, write and read through our REST server."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pypaimon import CatalogFactory, PaimonVirtualFileSystem, Schema
from pypaimon.catalog.catalog_exception import TableAlreadyExistException, TableNotExistException
from pypaimon.schema.data_types import AtomicType
from pypaimon.schema.schema_change import SchemaChange
from pypaimon_rust.datafusion import SQLContext

from engines.rows import from_arrow, spelled
from servers import proxy, rest

COLUMNS = pa.schema([("id", pa.int64()), ("day", pa.string()), ("name", pa.string())])


@pytest.fixture(scope="module")
def options(tmp_path_factory):
    with rest.start(tmp_path_factory.mktemp("served")) as server, proxy.start(server.url) as url:
        yield rest.options(url)


@pytest.fixture(scope="module")
def ours(options):
    with rest.session(options) as session:
        yield session


@pytest.fixture
def python(options):
    return CatalogFactory.create(options)


def write(catalog, name, rows):
    builder = catalog.get_table(name).new_batch_write_builder()
    writer, commit = builder.new_write(), builder.new_commit()
    writer.write_arrow(pa.table(list(zip(*rows, strict=True)), schema=COLUMNS))
    commit.commit(writer.prepare_commit())
    writer.close()


def read(catalog, name):
    builder = catalog.get_table(name).new_read_builder()
    return from_arrow(builder.new_read().to_arrow(builder.new_scan().plan().splits()).to_batches())


def test_pypaimon_and_we_take_turns(python, ours):
    python.create_database("py", False, {"comment": "made by Python"})
    keys = {"partition_keys": ["day"], "primary_keys": ["id", "day"], "options": {"bucket": "2"}}
    schema = Schema.from_pyarrow_schema(COLUMNS, **keys)
    python.create_table("py.t", schema, False)
    with pytest.raises(TableAlreadyExistException):
        python.create_table("py.t", schema, False)
    assert read(python, "py.t") == []

    write(python, "py.t", [(1, "a", "x"), (2, "b", "y")])
    ours.write("py.t", [(2, "b", "ours"), (3, "b", "z")])
    write(python, "py.t", [(3, "b", "theirs")])
    rows = spelled([(1, "a", "x"), (2, "b", "ours"), (3, "b", "theirs")])
    assert read(python, "py.t") == ours.read("py.t") == rows
    partitions = python.list_partitions_paged("py.t").elements
    assert [(it.spec, it.record_count) for it in partitions] == [
        ({"day": "a"}, 1),
        ({"day": "b"}, 4),
    ]

    python.create_tag("py.t", "first", 1)
    assert len(ours.sql("SELECT * FROM py.t VERSION AS OF 'first'")) == 2
    added = SchemaChange.add_column("n", AtomicType("INT"), "new")
    python.alter_table("py.t", [added, SchemaChange.rename_column("name", "label")])
    assert [row[0] for row in ours.sql("DESCRIBE py.t")] == ["id", "day", "label", "n"]

    python.rename_table("py.t", "py.with space+plus")
    assert python.list_tables("py") == ["with space+plus"]
    assert read(python, "py.with space+plus") == ours.read("py.with space+plus")
    python.drop_table("py.with space+plus")
    with pytest.raises(TableNotExistException):
        python.get_table("py.with space+plus")


def test_pypaimon_writes_to_a_branch(python, ours):
    ours.sql("CREATE TABLE branched (id BIGINT, `day` STRING, name STRING)")
    ours.write("default.branched", [(1, "a", "main")])
    ours.sql("CALL sys.create_tag('default.branched', 'v1')")
    python.create_branch("default.branched", "b", "v1")
    write(python, "default.branched$branch_b", [(2, "a", "branch")])
    assert len(ours.read("default.branched")) == 1
    assert len(ours.read("default.branched$branch_b")) == 2
    python.fast_forward("default.branched", "b")
    assert len(read(python, "default.branched")) == 2


def test_paimon_rust_and_we_take_turns(options, ours):
    rust = SQLContext()
    rust.register_catalog("paimon", options)
    rust.sql("CREATE SCHEMA paimon.rs")
    rust.sql("CREATE TABLE paimon.rs.t (id INT, v STRING, PRIMARY KEY (id)) WITH ('bucket' = '2')")
    rust.sql("INSERT INTO paimon.rs.t VALUES (1, 'a'), (2, 'b')")
    ours.write("rs.t", [(2, "ours"), (3, "c")])
    rust.sql("INSERT INTO paimon.rs.t VALUES (3, 'theirs')")
    rust.sql("ALTER TABLE paimon.rs.t ADD COLUMN n INT")
    rows = spelled([(1, "a", None), (2, "ours", None), (3, "theirs", None)])
    assert from_arrow(rust.sql("SELECT * FROM paimon.rs.t")) == ours.read("rs.t") == rows
    rust.sql("DROP TABLE paimon.rs.t")
    assert ours.sql("SHOW TABLES FROM rs") == []


def test_pypaimons_pvfs_and_ours_see_the_same_files(options, ours):
    files = PaimonVirtualFileSystem(options)
    files.mkdir("pvfs://paimon/volumes/objects/in")
    with files.open("pvfs://paimon/volumes/objects/in/a.parquet", "wb") as file:
        pq.write_table(pa.table({"n": [1, 2]}), file)
    assert ours.sql("SELECT * FROM 'pvfs://paimon/volumes/objects/in/a.parquet'") == spelled(
        [[1], [2]]
    )

    ours.sql("COPY (SELECT 7 AS n) TO 'pvfs://lake/volumes/objects/b.csv'")
    assert files.cat_file("pvfs://paimon/volumes/objects/b.csv") == b"n\n7\n"
    listed = ours.sql("SELECT path, name FROM volumes.objects ORDER BY path")
    assert listed == [("b.csv", "b.csv"), ("in/a.parquet", "a.parquet")]
    assert files.ls("pvfs://paimon/volumes", detail=False) == ["pvfs://paimon/volumes/objects"]


@pytest.mark.parametrize("file_format", ["parquet", "orc", "json", "csv"])
def test_pypaimon_and_we_share_a_format_table(python, ours, file_format):
    name = f"default.files_{file_format}"
    kind = {"type": "format-table", "file.format": file_format, "csv.include-header": "true"}
    # Unlike Java, pypaimon always writes a header, and puts partition columns into the files.
    partition = [] if file_format == "csv" else ["name"]
    python.create_table(name, Schema.from_pyarrow_schema(COLUMNS, partition, options=kind), False)
    write(python, name, [(1, "x, y", "a"), (2, "z", "b")])
    ours.write(name, [(3, "ours", "a")])
    rows = spelled([(1, "x, y", "a"), (2, "z", "b"), (3, "ours", "a")])
    assert ours.read(name) == read(python, name) == rows
