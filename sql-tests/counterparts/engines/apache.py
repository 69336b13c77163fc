"""Apache's current readers, which know the features that came after Java 0.9."""

from dataclasses import dataclass, field
from pathlib import Path

from pypaimon import CatalogFactory
from pypaimon_rust.datafusion import SQLContext

from engines.rows import Row, from_arrow


@dataclass
class PyPaimon:
    warehouse: Path | str
    options: dict[str, str] = field(default_factory=dict)

    def read(self, table: str) -> list[Row]:
        catalog = CatalogFactory.create(self.options | {"warehouse": str(self.warehouse)})
        builder = catalog.get_table(table).new_read_builder()
        splits = builder.new_scan().plan().splits()
        return from_arrow(builder.new_read().to_arrow_batch_reader(splits))


@dataclass
class PaimonRust:
    warehouse: Path | str
    options: dict[str, str] = field(default_factory=dict)

    def read(self, table: str, where: str = "TRUE") -> list[Row]:
        context = SQLContext()
        context.register_catalog("paimon", self.options | {"warehouse": str(self.warehouse)}, "")
        database, name = table.split(".")
        return from_arrow(context.sql(f'SELECT * FROM paimon."{database}"."{name}" WHERE {where}'))
