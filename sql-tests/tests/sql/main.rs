//! Every test that needs a whole session. They share one binary because linking takes long.

mod catalog;
mod cluster;
mod compaction;
mod conformance;
mod documentation;
mod functions;
mod guarantees;
mod ingest;
mod joins;
mod limits;
mod made_by;
mod memory;
mod model;
mod options_page;
mod pruning;
mod pushdown;
mod pvfs;
mod session;
mod spans;
mod streaming;
mod upkeep;
mod writing;

use std::process::ExitCode;

use libtest_mimic::Arguments;

fn main() -> sql_tests::Result<ExitCode> {
    if cluster::is_role() {
        return Ok(paimon_cli::run());
    }
    let trials = [
        sql_tests::slt::trials()?,
        catalog::trials(),
        cluster::trials()?,
        compaction::trials(),
        conformance::trials()?,
        functions::trials(),
        ingest::trials(),
        limits::trials(),
        joins::trials(),
        guarantees::trials(),
        made_by::trials(),
        memory::trials(),
        options_page::trials(),
        pruning::trials(),
        pushdown::trials(),
        pvfs::trials(),
        model::trials()?,
        spans::trials(),
        streaming::trials()?,
        upkeep::trials(),
        writing::trials(),
        documentation::trials()?,
        session::trials(),
    ];
    let trials = trials.into_iter().flatten().collect();
    Ok(libtest_mimic::run(&Arguments::from_args(), trials).exit_code())
}
