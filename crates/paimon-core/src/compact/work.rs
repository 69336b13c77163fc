//! What is done to one bucket.

use super::bucket::Bucket;
use super::universal::Pick;
use super::{Effort, RowOrder, Sorter, append, cluster, keyed};
use crate::Result;
use crate::commit::FileChanges;
use crate::metrics::CompactionMeter;

#[derive(Clone)]
pub(super) enum Work {
    Compact(Effort),
    Cluster(Effort, RowOrder, Sorter),
    Sort(RowOrder, Sorter),
}

impl Work {
    #[tracing::instrument(name = "compact", level = "debug", skip_all, fields(table = %bucket.table.name()))]
    pub async fn run(self, mut bucket: Bucket) -> Result<FileChanges> {
        let meter = CompactionMeter::start(&bucket.table, &bucket.id, &bucket.files);
        let done = self.apply(&mut bucket).await;
        let changes = bucket.finish(done).await?;
        meter.finish(&changes.removed, &changes.added);
        Ok(changes)
    }

    async fn apply(self, bucket: &mut Bucket) -> Result<()> {
        match self {
            Self::Compact(effort) if bucket.table.schema().has_primary_key() => {
                keyed::compact(bucket, effort).await
            }
            Self::Compact(effort) => append::compact(bucket, effort).await,
            Self::Sort(order, sorter) => {
                let files = bucket.files.clone();
                cluster::sort(bucket, Pick { files, level: 0 }, &order, &sorter).await
            }
            Self::Cluster(effort, order, sorter) => match cluster::pick(bucket, effort).await? {
                Some(pick) => cluster::sort(bucket, pick, &order, &sorter).await,
                None => Ok(()),
            },
        }
    }
}
