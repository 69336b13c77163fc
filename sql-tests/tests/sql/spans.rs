//! Each phase of a write and a read opens a `tracing` span that names its table.

use std::collections::BTreeSet;
use std::sync::Mutex;

use libtest_mimic::Trial;
use sql_tests::{Result, Sandbox, rows, trial};
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Metadata, Subscriber};

pub fn trials() -> Vec<Trial> {
    vec![trial("spans/cover_each_phase", cover_each_phase())]
}

static OPENED: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());

/// Other tests run meanwhile, so it keeps only the spans of this one's table.
struct Recorder;

impl Subscriber for Recorder {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.is_span() && metadata.target().starts_with("paimon_")
    }

    fn new_span(&self, span: &Attributes<'_>) -> Id {
        if span.values().to_string().contains("default.traced")
            && let Ok(mut opened) = OPENED.lock()
        {
            opened.insert(span.metadata().name());
        }
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn event(&self, _: &Event<'_>) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}

async fn cover_each_phase() -> Result {
    tracing::subscriber::set_global_default(Recorder)?;
    let sandbox = Sandbox::empty()?;
    let session = sandbox.session().await?;
    for statement in [
        "CREATE TABLE traced (k INT PRIMARY KEY NOT ENFORCED)",
        "INSERT INTO traced VALUES (1)",
        "SELECT * FROM traced",
    ] {
        rows(&session, statement).await?;
    }
    let phases = BTreeSet::from(["commit", "compact", "flush", "plan", "read"]);
    assert_eq!(*OPENED.lock()?, phases);
    Ok(())
}
