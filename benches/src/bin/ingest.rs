//! Times `paimon-sql ingest` beside only parsing the same JSON, and measures its peak memory.

use std::fs::{self, File};
use std::hint::black_box;
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use clap::Parser;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

#[derive(Parser)]
struct Arguments {
    /// The release build of paimon-sql
    binary: PathBuf,
    #[arg(long, default_value_t = 1_000_000)]
    events: u64,
    #[arg(long, default_value_t = 3)]
    rounds: u32,
    /// Further flags for `ingest`
    #[arg(last = true)]
    flags: Vec<String>,
}

fn main() -> Result {
    let arguments = Arguments::parse();
    let folder = tempfile::tempdir()?;
    let events = folder.path().join("events.json");
    let rows = generate(&events, arguments.events)?;
    println!(
        "{} events, {} MB",
        arguments.events,
        events.metadata()?.len() / 1_000_000
    );
    for _ in 0..arguments.rounds {
        let parsing = parse(&events)?.as_secs_f64();
        let warehouse = tempfile::tempdir()?;
        let paimon_sql = || {
            let mut command = Command::new(&arguments.binary);
            command.arg("-w").arg(warehouse.path());
            command
        };
        let mut command = paimon_sql();
        command.args(["ingest", "--changelog-format", "debezium-json"]);
        command.args(["--table", "orders", "--primary-key", "id"]);
        let (time, peak) = measure(command.args(&arguments.flags).arg(&events))?;
        let count = ["--format", "csv", "-c", "SELECT COUNT(*) AS n FROM orders"];
        let found = String::from_utf8(paimon_sql().args(count).output()?.stdout)?;
        if found != format!("n\n{rows}\n") {
            return Err(format!("expected {rows} rows, but found {found:?}").into());
        }
        let (time, peak) = (time.as_secs_f64(), peak * 1024 / 1_000_000);
        println!(
            "parse {parsing:.2} s, ingest {time:.2} s: {:.2}x, peak {peak} MB",
            time / parsing
        );
    }
    Ok(())
}

/// Of each ten events, six insert, three update an earlier row and one deletes. Gives the rows left.
fn generate(path: &Path, events: u64) -> Result<usize> {
    let mut file = BufWriter::new(File::create(path)?);
    let mut is_live = Vec::new();
    for event in 0..events {
        let mixed = (event + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let earlier = (mixed >> 20) as usize % is_live.len().max(1);
        let row = |id: usize, mixed: u64| {
            let (state, cents) = (["new", "paid", "sent"][mixed as usize % 3], mixed >> 44);
            format!(
                r#"{{"id":{id},"customer":{},"amount":{}.{:02},"state":"{state}","note":"{mixed:016x}{:016x}","changed":{event}}}"#,
                mixed >> 48,
                cents / 100,
                cents % 100,
                mixed.rotate_left(17).wrapping_mul(31),
            )
        };
        let (op, before, after) = match event % 10 {
            6..=8 if is_live[earlier] => ("u", row(earlier, !mixed), row(earlier, mixed)),
            9 if is_live[earlier] => {
                is_live[earlier] = false;
                ("d", row(earlier, !mixed), "null".into())
            }
            _ => {
                is_live.push(true);
                ("c", "null".into(), row(is_live.len() - 1, mixed))
            }
        };
        let time = 1_700_000_000_000 + event;
        writeln!(
            file,
            r#"{{"before":{before},"after":{after},"source":{{"connector":"mysql","db":"shop","table":"orders","ts_ms":{time}}},"op":"{op}","ts_ms":{time}}}"#
        )?;
    }
    file.flush()?;
    Ok(is_live.iter().filter(|live| **live).count())
}

fn parse(path: &Path) -> Result<Duration> {
    let started = Instant::now();
    let (mut file, mut line) = (
        BufReader::with_capacity(1 << 18, File::open(path)?),
        String::new(),
    );
    while file.read_line(&mut line)? > 0 {
        black_box(serde_json::from_str::<serde_json::Value>(&line)?);
        line.clear();
    }
    Ok(started.elapsed())
}

/// The time that a process takes, and its peak resident KiB as Linux last told it.
fn measure(command: &mut Command) -> Result<(Duration, u64)> {
    let started = Instant::now();
    let mut child = command.stderr(Stdio::piped()).spawn()?;
    let mut peak = 0;
    while child.try_wait()?.is_none() {
        let status = fs::read_to_string(format!("/proc/{}/status", child.id()))?;
        let kib = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
        peak = kib
            .and_then(|it| it.trim_end_matches("kB").trim().parse().ok())
            .unwrap_or(peak);
        std::thread::sleep(Duration::from_millis(5));
    }
    let (time, ended) = (started.elapsed(), child.wait_with_output()?);
    match ended.status.success() {
        true => Ok((time, peak)),
        false => Err(String::from_utf8_lossy(&ended.stderr).into()),
    }
}
