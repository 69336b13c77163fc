//! The `ingest` subcommand: its flags, and its progress on standard error.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use clap::{ArgGroup, Parser};
use paimon_datafusion::Session;
use paimon_format::options::OptionValue;
use paimon_ingest::{Destination, Format, Ingest, Report};

use crate::arguments::{byte_size, key_value};
use crate::failure::Failure;
use crate::interrupts::Interrupts;
use crate::progress::ProgressLine;
use crate::terminal::{printable, write_stderr};

const REDRAW_INTERVAL: Duration = Duration::from_millis(100);
/// How often progress is written where it can't be redrawn.
const LOG_INTERVAL: Duration = Duration::from_secs(10);

#[derive(Debug, Parser)]
#[command(group(ArgGroup::new("destination").required(true).args(["table", "database"])))]
pub(crate) struct IngestArguments {
    /// Files of one event per line, read in order; - is standard input
    #[arg(required = true, value_name = "FILE")]
    inputs: Vec<PathBuf>,

    /// debezium-json, canal-json, maxwell-json or json
    #[arg(long, value_name = "FORMAT")]
    changelog_format: Format,

    /// The table to feed, which is created unless it exists
    #[arg(long, value_name = "[DB.]TABLE")]
    table: Option<String>,

    /// The database to feed, which gets a table for each source table
    #[arg(long, value_name = "DB")]
    database: Option<String>,

    /// Take only the source tables whose name, or database.name, matches
    #[arg(long, value_name = "REGEX")]
    include: Vec<String>,

    /// Leave out the source tables that match
    #[arg(long, value_name = "REGEX")]
    exclude: Vec<String>,

    /// The primary key, such as id or orders:region,id
    #[arg(long, value_name = "[TABLE:]COLUMNS")]
    primary_key: Vec<String>,

    /// The partition columns
    #[arg(long, value_name = "[TABLE:]COLUMNS")]
    partition_key: Vec<String>,

    /// A column to compute in Flink SQL, such as "dt=DATE_FORMAT(ts, 'yyyy-MM-dd')"
    #[arg(long, value_name = "[TABLE:]NAME=SQL", value_parser = key_value)]
    computed_column: Vec<(String, String)>,

    /// A table option, such as bucket=4
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_value)]
    table_option: Vec<(String, String)>,

    /// Go on reading the last file as it grows or is rotated, until Ctrl-C
    #[arg(long)]
    follow: bool,

    /// How long an event may wait for its commit [default: 10s]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    commit_interval: Option<Duration>,

    /// Commit sooner once this much input is waiting [default: 256M]
    #[arg(long, value_name = "SIZE", value_parser = byte_size)]
    commit_size: Option<usize>,

    /// Append bad events to this file and go on, instead of stopping
    #[arg(long, value_name = "FILE")]
    reject_file: Option<PathBuf>,

    /// The name under which the position is kept; jobs that feed one table at once need their own
    #[arg(long, value_name = "NAME", default_value = "default")]
    job: String,
}

/// The run that these arguments of the subcommand ask for, for the SQL tests.
pub fn parse<'a>(arguments: impl IntoIterator<Item = &'a str>) -> Result<Ingest, Failure> {
    let parsed = IngestArguments::try_parse_from(["ingest"].into_iter().chain(arguments));
    Ok(parsed
        .map_err(|error| Failure::Command(error.to_string()))?
        .job())
}

impl IngestArguments {
    pub async fn run(self, session: &Session, interrupts: &Interrupts) -> Result<(), Failure> {
        let (line, started) = (ProgressLine::new(), Instant::now());
        let (mut drawn, mut logged) = (started, (started, 0));
        let observe = |report: &Report| {
            for note in report.notes() {
                line.show("");
                write_stderr(&format!("note: {}\n", printable(note)));
            }
            if drawn.elapsed() >= REDRAW_INTERVAL {
                drawn = Instant::now();
                let mut text = progress(report, started.elapsed());
                if let Some(lag) = report.lag() {
                    text += &format!(", lag {:.1} s", lag.as_secs_f64());
                }
                if !line.show(&text)
                    && logged.0.elapsed() >= LOG_INTERVAL
                    && logged.1 != report.applied()
                {
                    logged = (drawn, report.applied());
                    write_stderr(&format!("{text}\n"));
                }
            }
        };
        let running = self.job().run(session, interrupts.reach(1), observe);
        let report = Box::pin(running).await?;
        line.close();
        write_stderr(&format!("{}\n", progress(&report, started.elapsed())));
        // Ctrl-C is how a follower ends, but any other run has left input unread.
        match self.follow {
            true => Ok(()),
            false => interrupts.guard(async {}).await,
        }
    }

    fn job(&self) -> Ingest {
        let mut ingest = Ingest::new(self.changelog_format, &self.inputs, self.destination());
        if let Some(interval) = self.commit_interval {
            ingest = ingest.commit_interval(interval);
        }
        if let Some(bytes) = self.commit_size {
            ingest = ingest.commit_size(bytes);
        }
        if let Some(path) = &self.reject_file {
            ingest = ingest.reject_file(path);
        }
        ingest.follow(self.follow)
    }

    fn destination(&self) -> Destination {
        let mut destination = match &self.database {
            Some(database) => Destination::database(database),
            None => Destination::table(self.table.as_deref().unwrap_or_default()),
        };
        destination = self.include.iter().fold(destination, Destination::include);
        destination = self.exclude.iter().fold(destination, Destination::exclude);
        for (table, columns) in keys(&self.primary_key) {
            destination = destination.primary_key(table, columns);
        }
        for (table, columns) in keys(&self.partition_key) {
            destination = destination.partition_by(table, columns);
        }
        for (name, sql) in &self.computed_column {
            let (table, name) = scoped(name);
            destination = destination.computed_column(table, name.trim(), sql);
        }
        for (key, value) in &self.table_option {
            destination = destination.table_option(key, value);
        }
        destination.job(&self.job)
    }
}

fn scoped(text: &str) -> (Option<&str>, &str) {
    text.split_once(':')
        .map_or((None, text), |(table, rest)| (Some(table), rest))
}

/// The columns of each table. A flag that is repeated adds to the same key.
fn keys(flags: &[String]) -> BTreeMap<Option<&str>, Vec<&str>> {
    let mut keys = BTreeMap::<_, Vec<_>>::new();
    for (table, columns) in flags.iter().map(|flag| scoped(flag)) {
        keys.entry(table)
            .or_default()
            .extend(columns.split(',').map(str::trim));
    }
    keys
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    Duration::parse(text).ok_or("expected a time, such as 100ms, 10s or 1min")
}

fn progress(report: &Report, elapsed: Duration) -> String {
    let (applied, seconds) = (report.applied(), elapsed.as_secs_f64());
    let mut text = format!("{applied} events applied in {seconds:.1} s");
    for (count, what) in [
        (report.skipped(), "skipped"),
        (report.rejected(), "rejected"),
        (
            report.commits(),
            if report.commits() == 1 {
                "commit"
            } else {
                "commits"
            },
        ),
    ] {
        if count > 0 {
            text += &format!(", {count} {what}");
        }
    }
    if let Some(bytes @ 1..) = report.bytes_behind() {
        text += &format!(", {:.1} MB behind", bytes as f64 / 1e6);
    }
    text
}
