//! Applies events to tables, exactly once. It knows nothing of sources or formats.

mod buffer;
mod checkpoint;
mod computed;
mod definition;
mod destination;
mod fit;
mod layout;
mod routes;
mod target;
mod widening;

use std::fmt;
use std::sync::Arc;

use indexmap::IndexMap;
use paimon_core::TableName;
use paimon_core::catalog::{Catalog, EntryKind};
use paimon_core::commit::last_commit;
use paimon_datafusion::Session;
use paimon_datafusion::internal::Access;

use self::checkpoint::Checkpoint;
pub use self::destination::Destination;
use self::fit::Fitter;
use self::routes::Routes;
use self::target::Target;
use crate::error::Failure;
use crate::{Change, Event, Mark, Position, Result};

/// Applies change events to a table or a database, and commits them with their position.
///
/// After an error that [is about one event](crate::Error::is_bad_event), that event has left no row
/// and the applier can go on. After any other, or a cancelled call, open a new one and read on from
/// its [`position`](Self::position). What was not committed is discarded.
pub struct Applier {
    place: Place,
    routes: Routes,
    /// By the table's name.
    targets: IndexMap<String, Target>,
    /// All events up to here are committed.
    complete: Position,
    /// All events up to here are committed or pending.
    seen: Position,
    /// No table had a later event when this was opened.
    furthest: Position,
    is_broken: bool,
}

/// What the tables of one applier share.
struct Place {
    access: Access,
    destination: Destination,
    catalog_name: String,
    catalog: Arc<dyn Catalog>,
    database: String,
    /// `None` for a whole database.
    table: Option<String>,
    user: Option<String>,
    scope: u32,
    notes: Vec<String>,
    commits: u64,
}

impl Place {
    fn fitter(&self, event: &Event<'_>) -> Fitter {
        Fitter {
            encoding: event.encoding,
            zone: self.access.zone(),
        }
    }

    async fn has(&self, name: &TableName) -> Result<bool> {
        Ok(self.catalog.find_database(&name.database).await?.is_some()
            && self.catalog.kind_of(name).await?.is_some())
    }
}

impl Applier {
    /// Finds how far the destination's job has come.
    pub async fn open(session: &Session, destination: Destination) -> Result<Self> {
        let access = Access::new(session)?;
        let (catalog_name, database, table) =
            access.resolve(&destination.name, destination.is_database)?;
        let named = destination
            .primary_keys
            .tables()
            .chain(destination.partition_keys.tables());
        let mut named = named.chain(destination.computed.tables());
        if let Some(other) = named.find(|it| table.as_ref().is_some_and(|table| table != *it)) {
            return Err(Failure::OtherTable(other.clone()).into());
        }
        drop(named);
        let mut applier = Self {
            routes: Routes::new(&destination, table.clone())?,
            place: Place {
                catalog: access.catalog(&catalog_name).await?,
                user: destination.job.as_ref().map(|job| format!("ingest-{job}")),
                scope: crc32fast::hash(destination.scope().as_bytes()),
                access,
                destination,
                catalog_name,
                database,
                table,
                notes: Vec::new(),
                commits: 0,
            },
            targets: IndexMap::new(),
            complete: Position::default(),
            seen: Position::default(),
            furthest: Position::default(),
            is_broken: false,
        };
        applier.recover().await?;
        Ok(applier)
    }

    async fn recover(&mut self) -> Result<()> {
        if let Some(table) = self.place.table.clone() {
            if let Some(index) = self.target(&table, None).await? {
                self.complete = self.targets[index].applied.clone();
                self.furthest = self.complete.clone();
            }
        } else if let Some(user) = &self.place.user
            && self
                .place
                .catalog
                .find_database(&self.place.database)
                .await?
                .is_some()
        {
            let Place {
                catalog,
                database,
                scope,
                ..
            } = &self.place;
            for (name, kind) in catalog.entries(database).await? {
                if kind != EntryKind::View {
                    let table = catalog.table(&TableName::new(database, name)).await?;
                    let checkpoint =
                        Checkpoint::of(table.name(), last_commit(&table, user).await?.as_ref())?;
                    self.complete.merge(&checkpoint.complete(*scope));
                    self.furthest.merge(&checkpoint.applied());
                }
            }
        }
        self.seen = self.complete.clone();
        Ok(())
    }

    /// The events that are committed to all tables. A source should go on after it.
    pub fn position(&self) -> &Position {
        &self.complete
    }

    /// Applies the event, which shows after the next commit. Gives false if it was applied before,
    /// or is of a table that is left out. An event without a mark is applied each time.
    ///
    /// Creates and alters tables as needed. That, and a truncate, commit the table's earlier events.
    pub async fn apply(&mut self, event: &Event<'_>, mark: Option<&Mark>) -> Result<bool> {
        self.begin()?;
        let applied = match mark.is_some_and(|mark| self.seen.covers(mark)) {
            true => Ok(false),
            false => self.apply_new(event, mark).await,
        };
        self.is_broken = applied.as_ref().is_err_and(|it| !it.is_bad_event());
        if applied.is_ok() {
            self.pass(mark);
        }
        applied
    }

    /// Commits the events so far, with their position.
    pub async fn commit(&mut self) -> Result<()> {
        self.begin()?;
        let pending = self
            .targets
            .values()
            .enumerate()
            .filter(|(_, it)| it.has_pending);
        let mut pending = Vec::from_iter(pending.map(|(index, _)| index));
        if pending.is_empty() && self.seen != self.complete && !self.targets.is_empty() {
            pending.push(0);
        }
        for (turn, index) in pending.iter().enumerate() {
            let is_last = turn + 1 == pending.len();
            let complete = if is_last { &self.seen } else { &self.complete };
            let target = &mut self.targets[*index];
            target
                .commit(&mut self.place, &self.seen, complete, false)
                .await?;
            target.refresh(&self.place).await?;
        }
        if !pending.is_empty() {
            self.complete.clone_from(&self.seen);
        }
        self.is_broken = false;
        Ok(())
    }

    /// What was done to tables since the last call, such as adding a column, in words.
    pub fn take_notes(&mut self) -> Vec<String> {
        std::mem::take(&mut self.place.notes)
    }

    /// Counts as broken until the call that begins has ended well.
    fn begin(&mut self) -> Result<()> {
        match std::mem::replace(&mut self.is_broken, true) {
            true => Err(Failure::Broken.into()),
            false => Ok(()),
        }
    }

    async fn apply_new(&mut self, event: &Event<'_>, mark: Option<&Mark>) -> Result<bool> {
        let Some(name) = self.routes.of(event)?.filter(|_| !event.changes.is_empty()) else {
            return Ok(false);
        };
        let truncates = matches!(event.changes[..], [Change::Truncate]);
        let index = match self.targets.get_index_of(&*name) {
            Some(index) => Some(index),
            None => Box::pin(self.target(&name, (!truncates).then_some(event))).await?,
        };
        let Some(target) = index.map(|index| &mut self.targets[index]) else {
            return Ok(false);
        };
        if mark.is_some_and(|mark| target.applied.covers(mark)) {
            return Ok(false);
        }
        let (place, complete) = (&mut self.place, &self.complete);
        loop {
            let needs = if truncates {
                Vec::new()
            } else {
                target.take(place, event)?
            };
            if target.has_pending && (truncates || !needs.is_empty()) {
                Box::pin(target.commit(place, &self.seen, complete, false)).await?;
            }
            if needs.is_empty() {
                break;
            }
            Box::pin(target.evolve(place, needs)).await?;
        }
        if truncates {
            mark.inspect(|mark| self.seen.advance(mark));
            Box::pin(target.commit(place, &self.seen, complete, true)).await?;
        } else if target.is_full() {
            Box::pin(target.flush(place)).await?;
        }
        Ok(true)
    }

    /// Opens a table. One that is missing is created for the `event`, if there is one.
    async fn target(&mut self, table: &str, event: Option<&Event<'_>>) -> Result<Option<usize>> {
        let place = &mut self.place;
        let name = TableName::new(&place.database, table);
        let mut opened = None;
        if !place.has(&name).await? {
            let Some(event) = event else {
                return Ok(None);
            };
            match place.create(&name, event).await {
                Ok(table) => opened = Some(table),
                // Another job may have been quicker.
                Err(_) if place.has(&name).await? => {}
                Err(error) => return Err(error),
            }
        }
        let opened = match opened {
            Some(created) => created,
            None => {
                let existing = place.catalog.table(&name).await?;
                place.adopt(existing).await?
            }
        };
        let target = Target::open(place, opened).await?;
        Ok(Some(self.targets.insert_full(table.into(), target).0))
    }
}

/// What a run over a source needs besides.
impl Applier {
    /// Moves past a message that gives no event.
    pub(crate) fn pass(&mut self, mark: Option<&Mark>) {
        mark.inspect(|mark| self.seen.advance(mark));
    }

    pub(crate) fn furthest(&self) -> &Position {
        &self.furthest
    }

    pub(crate) fn commits(&self) -> u64 {
        self.place.commits
    }

    /// Removes the files of pending rows, and notes the columns that never had a value.
    pub(crate) async fn close(&mut self) {
        for target in self.targets.values_mut() {
            for column in target.untyped.keys() {
                let table = target.table().name();
                self.place.notes.push(format!(
                    "`{column}` has only been NULL, so its type is unknown; it joins `{table}` with its first value"
                ));
            }
            target.abort().await;
        }
    }
}

impl fmt::Debug for Applier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut applier = f.debug_struct("Applier");
        applier
            .field("position", &self.complete)
            .finish_non_exhaustive()
    }
}
