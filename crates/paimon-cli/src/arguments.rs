//! The command line.

use std::path::PathBuf;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand, ValueHint};

use crate::output::Layout;

const EXAMPLES: &str = "\
Examples:
  paimon-sql                                    Open a shell on ./warehouse
  paimon-sql -w /data/lake -c 'SHOW TABLES'     Run one statement
  paimon-sql -f load.sql --memory-limit 2G      Run a script
  paimon-sql --format csv -c 'SELECT * FROM t'  Export a table

With neither -c nor -f, it opens a shell on a terminal, and otherwise runs standard input.
Exit status: 0 success, 1 a statement failed, 2 wrong usage.";

/// Flink SQL on Apache Paimon tables
#[derive(Debug, Parser)]
#[command(name = "paimon-sql", version, after_help = EXAMPLES)]
pub struct Arguments {
    /// The warehouse to open as catalog `paimon`; a local one is made at the first write
    #[arg(short, long, global = true, value_name = "URI", value_hint = ValueHint::DirPath)]
    #[arg(default_value = "./warehouse")]
    pub warehouse: String,

    /// Run these statements, stopping at the first error, and exit
    #[arg(
        short,
        long = "command",
        value_name = "SQL",
        allow_hyphen_values = true
    )]
    commands: Vec<String>,

    /// Run this script, stopping at the first error, and exit; - is standard input
    #[arg(short, long = "file", value_name = "FILE")]
    files: Vec<PathBuf>,

    /// Run this script first
    #[arg(short, long, global = true, value_name = "FILE")]
    pub init: Vec<PathBuf>,

    /// Set a catalog option, such as an S3 endpoint
    #[arg(short, long = "option", global = true, value_name = "KEY=VALUE", value_parser = key_value)]
    pub options: Vec<(String, String)>,

    /// The file of further catalogs [default: ~/.config/paimon-sql/config.toml]
    #[arg(long, global = true, value_name = "FILE", env = "PAIMON_SQL_CONFIG")]
    pub config: Option<PathBuf>,

    /// Refuse every write
    #[arg(long, global = true)]
    pub read_only: bool,

    /// The size of the memory pool, such as 256M or 4G
    #[arg(long, global = true, value_name = "SIZE", value_parser = byte_size)]
    pub memory_limit: Option<usize>,

    /// Run statements on the executors of the scheduler at HOST:PORT
    #[arg(long, global = true, value_name = "ADDR")]
    pub cluster: Option<String>,

    #[command(flatten)]
    pub layout: Layout,

    #[command(subcommand)]
    pub role: Option<Role>,

    /// The `-c` and `-f` arguments, in the order given.
    #[arg(skip)]
    pub scripts: Vec<Source>,

    /// Whether `-w` or `-o` was given.
    #[arg(skip)]
    pub names_catalog: bool,
}

#[derive(Debug, Subcommand)]
pub enum Role {
    /// Answer the sqllogictest external-engine protocol on standard input and output
    SltEngine,
    /// Apply change events from files or standard input to a table or a database
    Ingest(Box<crate::ingest::IngestArguments>),
    /// Compact, cluster, expire and clean the tables that need it
    Maintain(crate::maintain::Maintain),
    /// Serve the warehouse as a REST catalog, over Flight SQL, or both
    Serve(Box<crate::serve::Serve>),
    /// Hand the statements of `--cluster` clients to executors
    Scheduler(crate::cluster::Scheduler),
    /// Run tasks for a scheduler
    Executor(crate::cluster::Executor),
    /// Print the script that lets a shell complete these arguments
    Completions { shell: clap_complete::Shell },
}

/// Where a script comes from.
#[derive(Debug, Clone)]
pub enum Source {
    Text(String),
    File(PathBuf),
    Stdin,
}

impl Arguments {
    /// Exits on `--help`, `--version` and wrong usage.
    pub fn of_process() -> Self {
        let matches = Self::command().get_matches();
        let mut arguments = Self::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
        let is_given =
            |id| matches.value_source(id) == Some(clap::parser::ValueSource::CommandLine);
        arguments.names_catalog = is_given("warehouse") || is_given("options");
        let places = |id| matches.indices_of(id).into_iter().flatten();
        let commands = arguments.commands.drain(..).map(Source::Text);
        let files = arguments
            .files
            .drain(..)
            .map(|path| match path.as_os_str() == "-" {
                true => Source::Stdin,
                false => Source::File(path),
            });
        let mut scripts: Vec<_> = places("commands").zip(commands).collect();
        scripts.extend(places("files").zip(files));
        scripts.sort_by_key(|(place, _)| *place);
        arguments.scripts = scripts.into_iter().map(|(_, source)| source).collect();
        if arguments.role.is_some() && !arguments.scripts.is_empty() {
            let message = "-c and -f cannot be used with a subcommand; -i runs a script first";
            let kind = clap::error::ErrorKind::ArgumentConflict;
            Self::command().error(kind, message).exit();
        }
        let runs_sql = match &arguments.role {
            Some(Role::Serve(serve)) => serve.flight.is_some(),
            role => matches!(role, None | Some(Role::SltEngine)),
        };
        if arguments.cluster.is_some() && !runs_sql {
            let message =
                "--cluster can be used only with the shell, scripts, slt-engine and serve --flight";
            let kind = clap::error::ErrorKind::ArgumentConflict;
            Self::command().error(kind, message).exit();
        }
        arguments
    }
}

pub fn key_value(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('=') {
        Some((key, value)) if !key.is_empty() => Ok((key.into(), value.into())),
        _ => Err("expected KEY=VALUE"),
    }
}

pub fn byte_size(text: &str) -> Result<usize, &'static str> {
    let digits = text.trim_end_matches(char::is_alphabetic);
    let power = match text[digits.len()..].to_ascii_lowercase().as_str() {
        "" | "b" => 0,
        "k" | "kb" | "kib" => 1,
        "m" | "mb" | "mib" => 2,
        "g" | "gb" | "gib" => 3,
        "t" | "tb" | "tib" => 4,
        _ => return Err("the unit must be K, M, G or T"),
    };
    let number: f64 = digits.trim().parse().unwrap_or_default();
    let bytes = number * 1024_f64.powi(power);
    let is_size = (1.0..usize::MAX as f64).contains(&bytes);
    is_size
        .then_some(bytes as usize)
        .ok_or("expected a positive size, such as 256M or 1.5G")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_count_in_powers_of_1024() {
        assert_eq!(byte_size("256M"), Ok(256 << 20));
        assert_eq!(byte_size("1.5 gb"), Ok(3 << 29));
        assert_eq!(byte_size("4096"), Ok(4096));
        for wrong in ["", "M", "0", "-1G", "1X", "NaN", "1e30T", "1é"] {
            assert!(byte_size(wrong).is_err(), "{wrong}");
        }
    }
}
