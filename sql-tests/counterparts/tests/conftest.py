import tarfile
from contextlib import closing
from pathlib import Path
from uuid import uuid4

import pytest

from engines.apache import PaimonRust, PyPaimon
from engines.java import Java, start_jvm
from engines.ours import Ours
from engines.script import Script
from servers import gravitino as gravitino_server
from servers import hive as hive_server
from servers import minio as minio_server
from servers import mysql as mysql_server
from servers import postgres as postgres_server

ARCHIVE = Path(__file__).parents[2] / "golden" / "warehouse.tar.gz"


@pytest.fixture(scope="session")
def jvm(tmp_path_factory):
    with closing(start_jvm(tmp_path_factory.mktemp("jvm"))) as process:
        yield process


@pytest.fixture(scope="session")
def postgres():
    with postgres_server.start() as server:
        yield server


@pytest.fixture(scope="session")
def mysql(tmp_path_factory):
    with mysql_server.start(tmp_path_factory.mktemp("mysql")) as server:
        yield server


@pytest.fixture(scope="session")
def hive(tmp_path_factory):
    with hive_server.start(tmp_path_factory.mktemp("hive")) as server:
        yield server


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    with minio_server.start(tmp_path_factory.mktemp("minio")) as server:
        yield server


@pytest.fixture
def prefix():
    """The test's own folder in MinIO's bucket."""
    return uuid4().hex


@pytest.fixture
def s3(minio, prefix):
    return Script(f"s3://{minio_server.BUCKET}/{prefix}", minio.options())


@pytest.fixture
def gravitino():
    with gravitino_server.start() as server:
        yield server


@pytest.fixture(scope="module")
def warehouse(tmp_path_factory):
    """Each module has its own copy of the tables that Java wrote, and adds its tables to it."""
    folder = tmp_path_factory.mktemp("golden")
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(folder, filter="data")
    return folder / "warehouse"


@pytest.fixture
def table(request):
    """A name for the test's own table."""
    name = "".join(c if c.isalnum() else "_" for c in request.node.name.removeprefix("test_"))
    return f"ours.{name.strip('_').lower()}"


@pytest.fixture(scope="module")
def ours(warehouse):
    with closing(Ours(warehouse)) as engine:
        engine.sql("CREATE DATABASE ours")
        yield engine


@pytest.fixture
def java(jvm, warehouse):
    return Java(jvm, warehouse)


@pytest.fixture
def readers(java, warehouse):
    return {"java": java, "pypaimon": PyPaimon(warehouse), "rust": PaimonRust(warehouse)}
