//! SHOW, and DESCRIBE of catalogs and databases. Listings are sorted, and headed as in Flink.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch, StringViewArray};
use datafusion::arrow::compute::filter_record_batch;
use datafusion::arrow::compute::kernels::comparison::{ilike, like, nilike, nlike};
use flink_sql::ast::{LikeFilter, Listing, Name, Show};
use itertools::Itertools;
use paimon_core::catalog::EntryKind;
use paimon_format::Options;

use super::{describe, partitions, show_create};
use crate::Result;
use crate::session::Context;

pub(crate) async fn show(cx: &Context, statement: Show) -> Result<RecordBatch> {
    let catalogs = cx.catalogs();
    match statement {
        Show::Catalogs(listing) => list("catalog name", catalogs.names().await?, listing.filter),
        Show::Databases(Listing { from, filter }) => {
            let catalog = from.map_or_else(|| catalogs.current().0, |name| name.parts().join("."));
            list(
                "database name",
                catalogs.catalog(&catalog).await?.databases().await?,
                filter,
            )
        }
        Show::Tables(listing) => entries(cx, "table name", listing, |_| true).await,
        Show::Views(listing) => {
            entries(cx, "view name", listing, |kind| kind == EntryKind::View).await
        }
        Show::Procedures(listing) => {
            list("procedure name", crate::procedures::names(), listing.filter)
        }
        Show::Functions { user_only, listing } => {
            let built_in = built_in_functions(cx).filter(|_| !user_only);
            let names = cx.user_functions().into_iter().chain(built_in);
            list(
                "function name",
                names.sorted().dedup().collect(),
                listing.filter,
            )
        }
        Show::Columns { table, filter } => filtered(describe::table(cx, &table).await?, filter),
        Show::Partitions { table, partition } => list(
            "partition name",
            partitions::names(cx, &table, &partition).await?,
            None,
        ),
        Show::CurrentCatalog => list("current catalog name", vec![catalogs.current().0], None),
        Show::CurrentDatabase => list("current database name", vec![catalogs.current().1], None),
        Show::CreateCatalog(name) => {
            list("result", vec![show_create::catalog(cx, &name).await?], None)
        }
        Show::CreateTable(name) => list("result", vec![show_create::table(cx, &name).await?], None),
        Show::CreateView(name) => list("result", vec![show_create::view(cx, &name).await?], None),
        Show::Jars => list("jars", Vec::new(), None),
        Show::DescribeTable(name) => describe::table(cx, &name).await,
        Show::DescribeQuery(query) => describe::query(cx, &query).await,
        Show::DescribeCatalog { name, extended } => {
            let named = catalogs.named(&name).await?;
            let facts = [
                ("name", name),
                (
                    "type",
                    named
                        .options()
                        .get("type")
                        .map_or("paimon", String::as_str)
                        .into(),
                ),
                ("comment", named.comment.clone().unwrap_or_default()),
            ];
            info(facts, extended.then(|| named.options()))
        }
        Show::DescribeDatabase { name, extended } => describe_database(cx, &name, extended).await,
    }
}

async fn entries(
    cx: &Context,
    heading: &str,
    listing: Listing,
    keep: fn(EntryKind) -> bool,
) -> Result<RecordBatch> {
    let (catalog, database) = match &listing.from {
        Some(name) => cx.catalogs().qualify_database(name)?,
        None => cx.catalogs().current(),
    };
    let entries = cx
        .catalogs()
        .entries(&catalog, &database)
        .await?
        .into_iter();
    let names = entries.filter_map(|(name, kind)| keep(kind).then_some(name));
    list(heading, names.collect(), listing.filter)
}

fn built_in_functions(cx: &Context) -> impl Iterator<Item = String> {
    let state = cx.state();
    let scalar = state.scalar_functions().keys();
    let names = scalar
        .chain(state.aggregate_functions().keys())
        .chain(state.window_functions().keys());
    let flink = flink_functions::function_names();
    let names = names
        .map(|name| name.to_lowercase())
        .chain(flink.map(|name| name.to_lowercase()));
    // The others are steps of planning that no statement can call.
    names.filter(|name| name.starts_with(char::is_alphabetic))
}

async fn describe_database(cx: &Context, name: &Name, extended: bool) -> Result<RecordBatch> {
    let (catalog, name) = cx.catalogs().qualify_database(name)?;
    let mut properties = cx
        .catalogs()
        .catalog(&catalog)
        .await?
        .database(&name)
        .await?;
    let comment = properties.shift_remove("comment").unwrap_or_default();
    info(
        [("name", name), ("catalog", catalog), ("comment", comment)],
        extended.then_some(&properties),
    )
}

fn info(facts: [(&str, String); 3], options: Option<&Options>) -> Result<RecordBatch> {
    let options = options.map(Options::masked).unwrap_or_default();
    let options = options
        .iter()
        .map(|(key, value)| (format!("option:{key}"), value.clone()));
    let facts = facts
        .into_iter()
        .map(|(name, value)| (name.to_owned(), value));
    let (names, values) = facts.chain(options.sorted()).unzip();
    Ok(RecordBatch::try_from_iter([
        ("info name", texts(names)),
        ("info value", texts(values)),
    ])?)
}

fn texts(values: Vec<String>) -> ArrayRef {
    Arc::new(StringViewArray::from_iter_values(values))
}

fn list(heading: &str, names: Vec<String>, filter: Option<LikeFilter>) -> Result<RecordBatch> {
    filtered(
        RecordBatch::try_from_iter([(heading, texts(names))])?,
        filter,
    )
}

/// The rows whose first column passes the filter.
fn filtered(rows: RecordBatch, filter: Option<LikeFilter>) -> Result<RecordBatch> {
    let Some(filter) = filter else {
        return Ok(rows);
    };
    let matches = match (filter.negated, filter.ignore_case) {
        (false, false) => like,
        (false, true) => ilike,
        (true, false) => nlike,
        (true, true) => nilike,
    };
    let passes = matches(rows.column(0), &StringViewArray::new_scalar(filter.pattern))?;
    Ok(filter_record_batch(&rows, &passes)?)
}
