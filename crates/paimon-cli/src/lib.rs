//! The `paimon-sql` command: its arguments, its shell and its printing. Internal to paimon-sql.
//!
//! It is a library only so that the SQL tests see results exactly as `slt-engine` gives them.

mod arguments;
mod cluster;
mod config;
mod failure;
mod help;
pub mod ingest;
mod interrupts;
mod maintain;
mod output;
mod progress;
mod runner;
mod script;
mod serve;
mod shell;
pub mod slt;
mod terminal;

use std::io::{IsTerminal, Write};
use std::process::ExitCode;

use clap::CommandFactory;
use paimon_datafusion::Session;
use paimon_datafusion::internal::{reserve_stdout, with_large_stack};

use crate::arguments::{Arguments, Role, Source};
use crate::failure::Failure;
use crate::interrupts::Interrupts;
use crate::runner::Runner;

/// Runs the command with the arguments of this process.
pub fn run() -> ExitCode {
    let arguments = Arguments::of_process();
    let result = run_on_threads(arguments);
    result.map_or_else(|failure| failure.report(), |()| ExitCode::SUCCESS)
}

fn run_on_threads(arguments: Arguments) -> Result<(), Failure> {
    let runtime = runtime().map_err(Failure::Runtime)?;
    // Signals and timers get a thread of their own, since a statement can keep all others busy.
    let mut sentry = tokio::runtime::Builder::new_multi_thread();
    let sentry = sentry.worker_threads(1).enable_all().build();
    let sentry = sentry.map_err(Failure::Runtime)?;
    let interrupts = Interrupts::listen(sentry.handle().clone());
    let result = with_large_stack(|| runtime.block_on(run_role(arguments, interrupts)));
    // Tasks of a cancelled statement may still be busy, and need not finish.
    runtime.shutdown_background();
    result
}

/// The runtime that statements run on.
pub fn runtime() -> std::io::Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_multi_thread()
        .thread_stack_size(16 << 20)
        .enable_all()
        .build()
}

async fn run_role(mut arguments: Arguments, interrupts: Interrupts) -> Result<(), Failure> {
    if let Some(Role::Completions { shell }) = arguments.role {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut Arguments::command(), "paimon-sql", &mut script);
        return Ok(std::io::stdout().write_all(&script)?);
    }
    if let Some(Role::Serve(serve)) = arguments.role.take_if(|it| matches!(it, Role::Serve(_))) {
        return serve.run(arguments, interrupts).await;
    }
    match &arguments.role {
        Some(Role::Scheduler(scheduler)) => return scheduler.run(&interrupts).await,
        Some(Role::Executor(executor)) => return executor.run(arguments.memory_limit).await,
        _ => {}
    }
    let config = config::Config::read(arguments.config.as_deref())?;
    let session = open_session(&arguments, config).await?;
    let mut runner = Runner::new(session, interrupts, arguments.layout);
    runner.only_stderr = arguments.role.is_some();
    for path in arguments.init {
        script::run(&runner, &Source::File(path)).await?;
    }
    for source in &arguments.scripts {
        script::run(&runner, source).await?;
    }
    match arguments.role {
        Some(Role::SltEngine) => runner.interrupts.guard(slt::serve(&runner.session)).await?,
        Some(Role::Ingest(ingest)) => ingest.run(&runner.session, &runner.interrupts).await,
        Some(Role::Maintain(maintain)) => maintain.run(&runner).await,
        _ if !arguments.scripts.is_empty() => Ok(()),
        _ if std::io::stdin().is_terminal() => shell::run(runner, &arguments.warehouse).await,
        _ => script::run(&runner, &Source::Stdin).await,
    }
}

async fn open_session(
    arguments: &Arguments,
    mut config: config::Config,
) -> Result<Session, Failure> {
    let mut builder = Session::builder(&arguments.warehouse).read_only(arguments.read_only);
    builder = reserve_stdout(builder, matches!(arguments.role, Some(Role::SltEngine)));
    for (key, value) in &arguments.options {
        builder = builder.option(key, value);
    }
    if let Some(bytes) = arguments.memory_limit {
        builder = builder.memory_limit(bytes);
    }
    if let Some(name) = config
        .default_catalog
        .take()
        .filter(|_| !arguments.names_catalog)
    {
        builder = builder.current_catalog(name);
    }
    let session = config.add_catalogs(builder).open().await;
    let session = session.map_err(Failure::Open)?;
    if let Some(scheduler) = &arguments.cluster {
        paimon_ballista::connect(&session, scheduler).await?;
    }
    Ok(session)
}
