//! The source position as a snapshot holds it.
//!
//! Tables commit one after another, and a run may be killed in between. So each commit says both
//! what its own table has and what all tables had by then. A restart reads on from the furthest of
//! the latter, and each table passes over what the former covers.

use paimon_core::TableName;
use paimon_format::Snapshot;
use serde::{Deserialize, Serialize};

use crate::error::Failure;
use crate::position::Places;
use crate::{Position, Result};

pub const PROPERTY: &str = "paimon-sql.ingest.position";

#[derive(Default, Deserialize, Serialize)]
pub struct Checkpoint {
    applied: Places,
    /// The same as `applied` if it is left out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    complete: Option<Places>,
    /// A checksum of which tables the job fed. For other tables, `complete` says nothing.
    scope: u32,
}

impl Checkpoint {
    pub fn of(table: &TableName, last_commit: Option<&Snapshot>) -> Result<Self> {
        let Some(snapshot) = last_commit else {
            return Ok(Self::default());
        };
        let parsed = serde_json::from_str(snapshot.property(PROPERTY).unwrap_or_default());
        Ok(parsed.map_err(|cause| Failure::Checkpoint(table.clone(), cause))?)
    }

    pub fn to_json(applied: &Position, complete: &Position, scope: u32) -> Result<String> {
        let checkpoint = Self {
            applied: applied.0.clone(),
            complete: (complete != applied).then(|| complete.0.clone()),
            scope,
        };
        Ok(serde_json::to_string(&checkpoint).map_err(Failure::Json)?)
    }

    pub fn applied(&self) -> Position {
        Position(self.applied.clone())
    }

    pub fn complete(&self, scope: u32) -> Position {
        let complete = self.complete.as_ref().unwrap_or(&self.applied);
        Position(if scope == self.scope {
            complete.clone()
        } else {
            Places::new()
        })
    }
}
