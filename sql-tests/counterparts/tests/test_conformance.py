"""The conformance suite, on each catalog that needs a server."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import slt

from engines.ours import Ours
from servers.gravitino import Catalog

CATALOGS = ["postgres", "mysql", "hive", "gravitino"]
WRITERS, COMMITS = 4, 5


@pytest.fixture(params=CATALOGS)
def label(request):
    return request.param


@pytest.fixture
def connect(request, label, tmp_path):
    """Opens a session whose first catalog is of this kind."""
    warehouse, server = tmp_path / "warehouse", request.getfixturevalue(label)
    if label != "gravitino":
        options = server.catalog_options()
        yield lambda more=None: Ours(warehouse, options | (more or {}))
        return
    behind = request.getfixturevalue("postgres").catalog_options()
    properties = {
        "catalog-backend": "jdbc",
        "uri": behind["uri"],
        "warehouse": str(warehouse),
        "jdbc-user": behind["jdbc.user"],
        "jdbc-password": behind["jdbc.password"],
    }
    with closing(Ours(warehouse, behind)) as backend:
        server.catalogs["lake"] = Catalog("lakehouse-paimon", properties, backend)
        options = server.metalake_options() | {"catalog": "lake"}
        yield lambda more=None: Ours(tmp_path / "unused", options | (more or {}))


@pytest.mark.parametrize("file", slt.FILES, ids=lambda file: file.stem)
def test_conformance(file, label, connect, tmp_path):
    failures = slt.failures(file, label, tmp_path, connect)
    assert not failures, "\n\n".join(failures)


@pytest.mark.parametrize("locks", ["true", "false"])
def test_concurrent_commits(connect, locks):
    table = f"racing_{locks}.t"

    def write(writer):
        with closing(connect({"lock.enabled": locks})) as ours:
            ours.sql(f"CREATE DATABASE IF NOT EXISTS racing_{locks}")
            ours.sql(
                f"CREATE TABLE IF NOT EXISTS {table} (writer INT, n INT) PARTITIONED BY (n) "
                "WITH ('metastore.partitioned-table' = 'true')"
            )
            for n in range(COMMITS):
                ours.write(table, [(writer, n)])

    with ThreadPoolExecutor(WRITERS) as pool:
        list(pool.map(write, range(WRITERS)))
    with closing(connect()) as ours:
        expected = [(str(writer), str(n)) for writer in range(WRITERS) for n in range(COMMITS)]
        assert ours.read(table) == expected
