//! A system table that lists metadata. It is read when it is scanned.

use std::fmt::Debug;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::Result;
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::logical_expr::{Expr, TableType};
use datafusion::physical_plan::ExecutionPlan;
use flink_casts::Zone;
use paimon_core::storage::Location;
use paimon_core::system::{Listing, OBJECTS};

use super::external;

#[derive(Debug)]
pub(super) struct ListingTable<T: 'static> {
    pub listing: &'static Listing<T>,
    pub subject: T,
    pub zone: Zone,
}

/// An object table, whose rows are the files in `folder`.
pub(crate) fn open_objects(folder: Location) -> Arc<dyn TableProvider> {
    Arc::new(ListingTable {
        listing: &OBJECTS,
        subject: folder,
        zone: Zone::UTC,
    })
}

#[async_trait]
impl<T: Debug + Send + Sync> TableProvider for ListingTable<T> {
    fn schema(&self) -> SchemaRef {
        self.listing.schema()
    }

    fn table_type(&self) -> TableType {
        TableType::View
    }

    async fn scan(
        &self,
        _: &dyn Session,
        projection: Option<&Vec<usize>>,
        _: &[Expr],
        _: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let rows = self
            .listing
            .read(&self.subject, self.zone)
            .await
            .map_err(external)?;
        Ok(MemorySourceConfig::try_new_exec(
            &[vec![rows]],
            self.schema(),
            projection.cloned(),
        )?)
    }
}
