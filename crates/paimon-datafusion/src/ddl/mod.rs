//! Statements that define, change and show catalogs, databases and tables.

mod alter;
mod catalogs;
mod columns;
mod create;
mod databases;
mod describe;
mod error;
mod external;
mod like;
mod partitions;
mod pending;
mod show;
mod show_create;
mod temporary;

use flink_sql::ast::Ddl;
use paimon_core::catalog::EntryKind;

pub(crate) use self::catalogs::{alter_catalog, create_catalog, drop_catalog, use_catalog};
pub(crate) use self::databases::use_database;
pub(crate) use self::partitions::{matching_partitions, partition_values};
pub(crate) use self::show::show;
use crate::Result;
use crate::session::{Context, Outcome};

pub(crate) async fn run(cx: &Context, statement: Ddl) -> Result<Outcome> {
    let done = match statement {
        Ddl::CreateDatabase(statement) => databases::create(cx, statement).await,
        Ddl::AlterDatabase { name, change } => databases::alter(cx, &name, change).await,
        Ddl::DropDatabase {
            name,
            if_exists,
            cascade,
        } => databases::remove(cx, &name, if_exists, cascade).await,
        Ddl::CreateTable(statement) => return create::create_table(cx, *statement).await,
        Ddl::CreateExternalTable(statement) => {
            external::create_external_table(cx, *statement).await
        }
        Ddl::AlterTable(statement) => alter::alter_table(cx, *statement).await,
        Ddl::DropTable {
            name,
            if_exists,
            temporary,
        } => {
            let name = cx.catalogs().qualify(&name)?;
            cx.catalogs()
                .remove(EntryKind::Table, &name, if_exists, temporary)
                .await
        }
        Ddl::RepairTable(name) => partitions::repair(cx, &name).await,
    };
    done.map(|()| Outcome::done())
}
