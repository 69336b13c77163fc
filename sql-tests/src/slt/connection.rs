//! A session, as `sqllogictest` drives it.

use std::fs::File;
use std::io::Write;
use std::process::{Command, Output};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use paimon_cli::slt::{Answer, Failure, answer};
use paimon_datafusion::Session;
use paimon_datafusion::arrow::datatypes::FieldRef;
use sqllogictest::{AsyncDB, DBOutput, DefaultColumnType};

use crate::Sandbox;

tokio::task_local! {
    /// The sandbox of the running file. `system` records have no other way to reach it.
    pub static SANDBOX: Arc<Sandbox>;
}

/// Stands for the sandbox's folder in statements, commands and results.
const SCRATCH: &str = "${SCRATCH}";

pub struct Connection {
    session: Session,
    scratch: String,
}

impl Connection {
    pub async fn open() -> Result<Self, Failure> {
        let sandbox = SANDBOX.get();
        Ok(Self {
            session: sandbox.session().await?,
            scratch: sandbox.folder().display().to_string(),
        })
    }

    /// Appends the record's later lines to the file that its first names, and ingests that file.
    async fn ingest(&self, record: &str) -> Result<u64, Failure> {
        let (command, events) = record.split_once('\n').unwrap_or((record, ""));
        let mut words = command.split(" --");
        let path = format!("{}/{}", self.scratch, words.next().unwrap_or_default());
        let mut file = File::options().create(true).append(true).open(&path)?;
        events
            .lines()
            .try_for_each(|line| writeln!(file, "{line}"))?;
        let flags = Vec::from_iter(words.map(|flag| format!("--{}", flag.replacen(' ', "=", 1))));
        let ingest = paimon_cli::ingest::parse(flags.iter().chain([&path]).map(String::as_str))?;
        Ok(ingest
            .run(&self.session, std::future::pending(), |_| ())
            .await?
            .applied())
    }
}

#[async_trait]
impl AsyncDB for Connection {
    type Error = Failure;
    type ColumnType = DefaultColumnType;

    async fn run(&mut self, sql: &str) -> Result<DBOutput<DefaultColumnType>, Failure> {
        let sql = sql.replace(SCRATCH, &self.scratch);
        if let Some(record) = sql.strip_prefix("INGEST ") {
            return self.ingest(record).await.map(DBOutput::StatementComplete);
        }
        Ok(match answer(&self.session, &sql).await? {
            Answer::Done { affected_rows } => DBOutput::StatementComplete(affected_rows),
            Answer::Rows { fields, mut rows } => {
                for value in rows.iter_mut().flatten() {
                    *value = value.replace(&self.scratch, SCRATCH);
                }
                let types = fields.iter().map(column_type).collect();
                DBOutput::Rows { types, rows }
            }
        })
    }

    async fn shutdown(&mut self) {}

    async fn sleep(duration: Duration) {
        tokio::time::sleep(duration).await;
    }

    async fn run_command(mut command: Command) -> std::io::Result<Output> {
        command.env("SCRATCH", SANDBOX.get().folder());
        tokio::process::Command::from(command).output().await
    }
}

fn column_type(field: &FieldRef) -> DefaultColumnType {
    match field.data_type() {
        integer if integer.is_integer() => DefaultColumnType::Integer,
        number if number.is_numeric() => DefaultColumnType::FloatingPoint,
        _ => DefaultColumnType::Text,
    }
}
