//! The rules for names.
//!
//! Java makes a name a folder's name as it is, so escaping would hide a table from it. A name that
//! can't be one folder is refused instead.

use std::fmt::Display;

use super::CatalogError;

/// The database of the tables that describe the whole catalog.
pub const SYSTEM_DATABASE: &str = "sys";

/// Leaves room for a suffix within the 255 bytes that file systems allow.
const MAX_NAME_BYTES: usize = 230;

/// Whether the name stays inside the folder that it is looked up in.
pub(super) fn is_one_folder(name: &str) -> bool {
    let leads_elsewhere = |c: char| c.is_control() || c == '/' || c == '\\';
    !matches!(name, "" | "." | "..") && !name.contains(leads_elsewhere) && name.len() <= 250
}

/// Checks a name that is about to be given to `what`.
pub fn check_new_name(what: impl Display, name: &str) -> Result<(), CatalogError> {
    let rule = if name.trim().is_empty() {
        "may not be blank"
    } else if name.len() > MAX_NAME_BYTES {
        "may not be longer than 230 bytes"
    } else if !is_one_folder(name) {
        "may not be `.` or `..`, nor hold slashes or control characters"
    } else if name.contains('$') {
        "may not hold `$`, which marks system tables and branches"
    } else {
        return Ok(());
    };
    Err(CatalogError::InvalidName {
        what: what.to_string(),
        name: name.into(),
        rule,
    })
}
