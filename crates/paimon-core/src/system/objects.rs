//! The rows of an object table: one for each file in its folder.

use serde_json::json;

use super::*;
use crate::storage::Location;

/// Times are milliseconds since 1970. Stores tell neither when a file was read nor whose it is.
pub const OBJECTS: Listing<Location> = Listing {
    name: "objects",
    columns: columns!(
        path: STRING, name: STRING, length: BIGINT, mtime: BIGINT, atime: BIGINT,
        owner: STRING => null,
    ),
    rows: |folder, _| Box::pin(objects(folder)),
};

async fn objects(folder: &Location) -> Result<Rows> {
    let prefix = format!("{folder}/");
    let rows = folder.list_all().await?.into_iter().map(|file| {
        let (uri, name) = (file.location.to_string(), file.location.name());
        let path = uri.strip_prefix(&prefix).unwrap_or(&uri);
        json!([path, name, file.size, file.modified_millis, 0, null])
    });
    Ok(rows.collect())
}
