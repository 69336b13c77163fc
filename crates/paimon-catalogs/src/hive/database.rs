//! The metastore's record of a database. Three of its fields are properties to Paimon.

use paimon_format::Options;

use super::record::LOCATION_PARAMETER;
use super::wire::Struct;

const NAME: i16 = 1;
const DESCRIPTION: i16 = 2;
const PARAMETERS: i16 = 4;
pub(super) const LOCATION: &str = "location";
const COMMENT: &str = "comment";
const FIELDS: [(&str, i16); 3] = [(COMMENT, DESCRIPTION), (LOCATION, 3), ("owner", 6)];

pub(super) fn new(name: &str, properties: Options) -> Struct {
    with_properties(Struct::default().with(NAME, name), properties)
}

/// Hive 2 ignores a change of the comment's field. So a new one is also a parameter, which wins.
pub(super) fn altered(database: Struct, set: Options, remove: &[String]) -> Struct {
    let mut all = properties(&database);
    all.retain(|key, _| !remove.contains(key));
    all.extend((*set).clone());
    let comment = all.get(COMMENT).cloned().unwrap_or_default();
    let is_changed = comment != database.text(DESCRIPTION).unwrap_or_default();
    let database = with_properties(database, all);
    let mut parameters = database.options(PARAMETERS);
    parameters.extend(is_changed.then_some((COMMENT.into(), comment)));
    database.with(PARAMETERS, &parameters)
}

pub(super) fn properties(database: &Struct) -> Options {
    let mut properties = database.options(PARAMETERS);
    for (key, id) in FIELDS {
        if let Some(text) = database.text(id) {
            properties.entry(key.into()).or_insert(text.into());
        }
    }
    properties
}

fn with_properties(mut database: Struct, mut properties: Options) -> Struct {
    for (key, id) in FIELDS {
        database = database.with_optional(id, properties.shift_remove(key).as_deref());
    }
    database.with(PARAMETERS, &properties)
}

/// Where its new tables go.
pub(super) fn folder(properties: &Options) -> Option<&String> {
    properties
        .get(LOCATION_PARAMETER)
        .or(properties.get(LOCATION))
}
