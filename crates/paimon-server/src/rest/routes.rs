//! Which handler a method and a path stand for, and whether the request's token allows it.

use axum::http::StatusCode;
use paimon_catalogs::rest::protocol::BRANCH_MARK;
use paimon_catalogs::rest::protocol::Resource::{Function, Table, View};
use paimon_core::{MAIN_BRANCH, TableName};
use percent_encoding::percent_decode_str;

use super::{Call, Rejection, Reply, databases, history, tables, views};
use crate::CATALOG;

pub(super) async fn route(call: &Call, method: &str, path: &str) -> Reply {
    let names = path
        .split('/')
        .skip(1)
        .map(unescape)
        .collect::<Reply<Vec<_>>>()?;
    let names = Vec::from_iter(names.iter().map(String::as_str));
    let path = match names.as_slice() {
        ["v1", "config"] if method == "GET" => return databases::config(call),
        ["v1", CATALOG, path @ ..] => path,
        _ => return Err(no_route()),
    };
    let only_reads = method == "GET"
        || matches!(
            path,
            ["databases", _, "tables", _, "auth"]
                | [
                    "databases",
                    _,
                    "tables",
                    _,
                    "partitions",
                    "list-by-names" | "list-by-filter"
                ]
        );
    if call.grant.read_only && !only_reads {
        return Err(Rejection::forbidden("this token only reads"));
    }
    match (method, path) {
        ("GET", ["databases"]) => databases::list(call).await,
        ("POST", ["databases"]) => databases::create(call).await,
        (_, ["databases", database, path @ ..]) => in_database(call, method, database, path).await,
        ("GET", ["tables"]) => tables::list_all(call, Table, "tables").await,
        ("GET", ["views"]) => tables::list_all(call, View, "views").await,
        ("GET", ["functions"]) => call.names("functions", []),
        ("GET", ["tables", "id", id]) => tables::get_by_id(call, id).await,
        ("POST", ["tables", "rename"]) => tables::rename(call, Table).await,
        ("POST", ["views", "rename"]) => tables::rename(call, View).await,
        _ => Err(no_route()),
    }
}

async fn in_database(call: &Call, method: &str, database: &str, path: &[&str]) -> Reply {
    call.check_covers(database)?;
    let name = |object: &str| TableName::new(database, object);
    match (method, path) {
        ("GET", []) => databases::get(call, database).await,
        ("POST", []) => databases::alter(call, database).await,
        ("DELETE", []) => databases::remove(call, database).await,
        ("GET", ["tables"]) => tables::list(call, database).await,
        ("GET", ["table-details"]) => tables::list_details(call, database).await,
        ("POST", ["tables"]) => tables::create(call, database).await,
        ("POST", ["register"]) => tables::register(call, database).await,
        ("DELETE", ["tables", table]) => tables::remove(call, Table, &name(table)).await,
        (_, ["tables", object, path @ ..]) => {
            let (table, branch) = object
                .split_once(BRANCH_MARK)
                .unwrap_or((object, MAIN_BRANCH));
            in_table(call, method, &name(table), branch, path).await
        }
        ("GET", ["views"]) => views::list(call, database).await,
        ("GET", ["view-details"]) => views::list_details(call, database).await,
        ("POST", ["views"]) => views::create(call, database).await,
        ("GET", ["views", view]) => views::get(call, &name(view)).await,
        ("POST", ["views", view]) => views::alter(call, &name(view)).await,
        ("DELETE", ["views", view]) => tables::remove(call, View, &name(view)).await,
        // Engines look for functions whenever they plan a query.
        ("GET", ["functions"]) => call.names("functions", []),
        ("GET", ["function-details"]) => call.names("functionDetails", []),
        ("POST", ["functions"]) => Err(not_implemented("functions")),
        (_, ["functions", function]) => Err(Rejection::missing(Function, name(function))),
        _ => Err(no_route()),
    }
}

async fn in_table(
    call: &Call,
    method: &str,
    name: &TableName,
    branch: &str,
    path: &[&str],
) -> Reply {
    let entry = call.entry(Table, name).await?;
    match (method, path) {
        ("GET", []) => return tables::get(call, entry, branch).await,
        ("POST", []) => return tables::alter(call, entry, branch).await,
        ("GET", ["token"]) => return tables::data_token(call),
        ("POST", ["auth"]) => return tables::authorize_query(call),
        (
            "POST",
            ["rollback-schema" | "replace" | "partitions"]
            | ["partitions", "drop" | "list-by-filter"],
        ) => {
            return Err(not_implemented(&path.join("/")));
        }
        _ => {}
    }
    let branch = &call.warehouse.branch(&entry, branch).await?;
    match (method, path) {
        ("POST", ["commit"]) => history::commit(call, branch).await,
        ("POST", ["rollback"]) => history::rollback(call, branch).await,
        ("GET", ["snapshot"]) => history::latest(branch).await,
        ("GET", ["snapshots"]) => history::snapshots(call, branch).await,
        ("GET", ["snapshots", version]) => history::version(branch, version).await,
        ("GET", ["partitions"]) => history::partitions(call, branch).await,
        ("POST", ["partitions", "list-by-names"]) => history::named_partitions(call, branch).await,
        ("POST", ["partitions", "mark"]) => history::mark_done(call, branch).await,
        ("GET", ["branches"]) => history::branches(branch).await,
        ("POST", ["branches"]) => history::create_branch(call, branch).await,
        ("DELETE", ["branches", other]) => history::delete_branch(branch, other).await,
        ("POST", ["branches", other, "rename"]) => {
            history::rename_branch(call, branch, other).await
        }
        ("POST", ["branches", other, "forward"]) => history::fast_forward(branch, other).await,
        ("GET", ["tags"]) => history::tags(call, branch).await,
        ("POST", ["tags"]) => history::create_tag(call, branch).await,
        ("GET", ["tags", tag]) => history::tag(branch, tag).await,
        ("DELETE", ["tags", tag]) => history::delete_tag(branch, tag).await,
        ("GET", ["consumers"]) => history::consumers(call, branch).await,
        ("POST", ["consumers", "reset"]) => history::reset_consumer(call, branch).await,
        _ => Err(no_route()),
    }
}

/// Java's and Python's clients write a space as `+`.
fn unescape(name: &str) -> Reply<String> {
    let spaced = name.replace('+', " ");
    let text = percent_decode_str(&spaced).decode_utf8();
    Ok(text
        .map_err(|_| Rejection::invalid("the path is not UTF-8"))?
        .into_owned())
}

fn no_route() -> Rejection {
    let reason = format!("there is no such route; those of the catalog start with /v1/{CATALOG}/");
    Rejection::new(StatusCode::NOT_FOUND, reason)
}

fn not_implemented(what: &str) -> Rejection {
    Rejection::new(
        StatusCode::NOT_IMPLEMENTED,
        format!("this server does not implement `{what}`"),
    )
}
