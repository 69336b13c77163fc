//! Which table the events of each source table go to, if they are taken at all.

use std::collections::HashMap;
use std::sync::Arc;

use regex::RegexSet;

use super::Destination;
use crate::error::{BadEvent, Failure};
use crate::{Event, Result};

pub(super) struct Routes {
    /// `None` for a whole database.
    only_table: Option<String>,
    included: RegexSet,
    excluded: RegexSet,
    /// The route of each source table so far, by database and name.
    known: HashMap<String, HashMap<String, Option<Arc<str>>>>,
}

impl Routes {
    pub fn new(destination: &Destination, only_table: Option<String>) -> Result<Self> {
        let whole = |patterns: &[String]| {
            RegexSet::new(patterns)?;
            RegexSet::new(patterns.iter().map(|pattern| format!("^(?:{pattern})$")))
        };
        Ok(Self {
            only_table,
            included: whole(&destination.included).map_err(Failure::Pattern)?,
            excluded: whole(&destination.excluded).map_err(Failure::Pattern)?,
            known: HashMap::new(),
        })
    }

    /// The name of the event's table, or `None` if it is left out.
    pub fn of(&mut self, event: &Event<'_>) -> Result<Option<Arc<str>>> {
        let database = event.database.as_deref().unwrap_or_default();
        let table = event.table.as_deref().unwrap_or_default();
        if let Some(route) = self.known.get(database).and_then(|it| it.get(table)) {
            return Ok(route.clone());
        }
        let target = self.only_table.as_deref().or(event.table.as_deref());
        let target: Arc<str> = target.ok_or(BadEvent::NoTable)?.into();
        let source = full_name(database, table);
        let route = (table.is_empty() || self.takes(table, &source)).then_some(target);
        if !table.is_empty()
            && self.included.is_empty()
            && let Some(other) = route.as_deref().and_then(|it| self.source_of(it))
        {
            return Err(BadEvent::TwoSources(other, source).into());
        }
        let tables = self.known.entry(database.into()).or_default();
        tables.insert(table.into(), route.clone());
        Ok(route)
    }

    fn takes(&self, table: &str, full_name: &str) -> bool {
        let matches =
            |patterns: &RegexSet| patterns.is_match(table) || patterns.is_match(full_name);
        (self.included.is_empty() || matches(&self.included)) && !matches(&self.excluded)
    }

    /// A named source table that already feeds `target`.
    fn source_of(&self, target: &str) -> Option<String> {
        self.known.iter().find_map(|(database, tables)| {
            let (table, _) = tables
                .iter()
                .find(|(table, route)| !table.is_empty() && route.as_deref() == Some(target))?;
            Some(full_name(database, table))
        })
    }
}

fn full_name(database: &str, table: &str) -> String {
    match database {
        "" => table.to_owned(),
        _ => format!("{database}.{table}"),
    }
}
