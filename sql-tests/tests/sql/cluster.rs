//! Runs `.slt` files on a scheduler and two executors, each a process of its own.
//!
//! Those processes are this program, which then acts as `paimon-sql`.

use std::fs::{self, File};
use std::process::{Child, Command};
use std::sync::Arc;
use std::time::{Duration, Instant};

use flink_functions::Recipe;
use libtest_mimic::Trial;
use paimon_datafusion::arrow::datatypes::DataType;
use paimon_datafusion::datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use paimon_datafusion::datafusion::logical_expr::{
    ColumnarValue, Expr, LogicalPlan, ScalarUDF, Volatility, create_udf,
};
use sql_tests::slt::{find_files, run_in, sandbox_for};
use sql_tests::{Result, Sandbox, rows, run_script, trial};
use sqllogictest::{DefaultColumnType, QueryExpect, Record};
use tempfile::TempDir;

const FOLDERS: &str = "golden/read slt/dml slt/cluster";
/// This variable names other folders instead.
const OTHER_FOLDERS: &str = "SLT_CLUSTER_FOLDERS";

pub fn is_role() -> bool {
    let words = Vec::from_iter(std::env::args().skip(1).take(2));
    words == ["scheduler", "--bind"] || words == ["executor", "--scheduler"]
}

pub fn trials() -> Result<Vec<Trial>> {
    let mut names = Vec::new();
    let folders = std::env::var(OTHER_FOLDERS).unwrap_or(FOLDERS.into());
    for folder in folders.split_whitespace() {
        find_files(folder, &mut names)?;
    }
    let file = |name: String| trial(format!("cluster/{name}"), run_file(name));
    let mut trials = Vec::from_iter(names.into_iter().map(file));
    trials.push(trial("cluster/own_functions", own_functions()));
    trials.push(trial("cluster/flinks_functions", flinks_functions()));
    Ok(trials)
}

struct Cluster {
    scheduler: String,
    processes: Vec<Child>,
    folder: TempDir,
}

impl Cluster {
    async fn start() -> Result<Self> {
        let mut cluster = Self {
            scheduler: String::new(),
            processes: Vec::new(),
            folder: tempfile::tempdir()?,
        };
        let first_line = cluster
            .spawn(&["scheduler", "--bind", "127.0.0.1:0"])
            .await?;
        let address = first_line.trim().strip_prefix("scheduling at ");
        let address = address.ok_or_else(|| format!("the scheduler said {first_line}"))?;
        for _ in 0..2 {
            let arguments = ["executor", "--scheduler", address, "--cores", "1"];
            cluster.spawn(&arguments).await?;
        }
        cluster.scheduler = address.into();
        Ok(cluster)
    }

    /// Waits for the first line of its log.
    async fn spawn(&mut self, arguments: &[&str]) -> Result<String> {
        let (folder, number) = (self.folder.path(), self.processes.len());
        let mut command = Command::new(std::env::current_exe()?);
        command.args(arguments).env("TMPDIR", folder);
        command.stderr(File::create(folder.join(number.to_string()))?);
        self.processes.push(command.spawn()?);
        let deadline = Instant::now() + Duration::from_secs(120);
        while Instant::now() < deadline {
            match self.log(number)? {
                log if log.contains('\n') => return Ok(log),
                _ => tokio::time::sleep(Duration::from_millis(20)).await,
            }
        }
        Err(format!("{arguments:?} did not start").into())
    }

    fn log(&self, process: usize) -> Result<String> {
        Ok(fs::read_to_string(
            self.folder.path().join(process.to_string()),
        )?)
    }

    /// How many of each executor's tasks have read splits.
    fn scans(&self) -> Result<[usize; 2]> {
        let scans = |log: String| {
            let ended = log.lines().filter(|line| line.contains("succeeded=true"));
            ended.filter(|line| !line.contains("splits=0 ")).count()
        };
        Ok([scans(self.log(1)?), scans(self.log(2)?)])
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        for process in &mut self.processes {
            process.kill().and_then(|()| process.wait()).ok();
        }
    }
}

async fn run_file(name: String) -> Result {
    let cluster = Cluster::start().await?;
    let sandbox = sandbox_for(&name).await?.on_cluster(&cluster.scheduler);
    run_in(sandbox, &name, "cluster").await?;
    let (scans, records) = (cluster.scans()?, records_of(&name)?);
    let is_query = |record: &&Record<_>| matches!(record, Record::Query { .. });
    let queries = records.iter().filter(is_query).count();
    // The client answers some queries from metadata, and one executor reads a small table.
    assert!(
        scans.iter().sum::<usize>() * 4 >= queries,
        "{scans:?} scans for {queries} queries"
    );
    assert!(
        !(name.starts_with("slt/cluster/") && scans.contains(&0)),
        "one executor was idle"
    );
    Ok(())
}

fn records_of(name: &str) -> Result<Vec<Record<DefaultColumnType>>> {
    Ok(sqllogictest::parse_file(sql_tests::path(name))?)
}

/// An application's function runs in the client, even if executors know another by its name.
async fn own_functions() -> Result {
    let cluster = Cluster::start().await?;
    let sandbox = Sandbox::empty()?.on_cluster(&cluster.scheduler);
    let session = sandbox.session().await?;
    let same = Arc::new(|values: &[ColumnarValue]| Ok(values[0].clone()));
    let int = DataType::Int32;
    let abs = create_udf("abs", vec![int.clone()], int, Volatility::Immutable, same);
    session.register_udf(abs)?;
    let script = "CREATE TABLE t (v INT); INSERT INTO t VALUES (-1); \
                  INSERT INTO t SELECT abs(v) - 1 FROM t";
    run_script(&session, script).await?;
    let found = rows(&session, "SELECT abs(v) FROM t ORDER BY 1").await?;
    assert_eq!(found, [["-2"], ["-1"]]);
    assert_eq!(cluster.scans()?.iter().sum::<usize>(), 2);
    Ok(())
}

/// Each kernel in the tests of functions can be built again. Running them would not show it,
/// since the client folds calls of constants.
async fn flinks_functions() -> Result {
    let mut names = Vec::new();
    find_files("golden/dialect", &mut names)?;
    find_files("slt/functions", &mut names)?;
    let mut kernels = Vec::new();
    for name in names.iter().filter(|name| name.contains("functions")) {
        let sandbox = Sandbox::empty()?;
        let session = sandbox.session().await?;
        for record in records_of(name)? {
            match record {
                // Some are meant to fail.
                Record::Statement { sql, .. } => drop(session.sql(&sql).await),
                Record::Query {
                    sql,
                    expected: QueryExpect::Results { .. },
                    ..
                } => kernels.extend(functions_in(session.sql(&sql).await?.logical_plan())?),
                _ => {}
            }
        }
    }
    let mut rebuilt = 0;
    for kernel in kernels {
        if let Some(recipe) = Recipe::of(&kernel) {
            let built = recipe
                .build()
                .map_err(|error| format!("{error}: {recipe:?}"))?;
            assert_eq!(built, kernel);
            rebuilt += 1;
        }
    }
    assert!(rebuilt > 1000, "only {rebuilt} kernels were found");
    Ok(())
}

fn functions_in(plan: &LogicalPlan) -> Result<Vec<Arc<ScalarUDF>>> {
    let mut found = Vec::new();
    plan.apply_with_subqueries(|node| {
        for expr in node.expressions() {
            expr.apply(|part| {
                if let Expr::ScalarFunction(call) = part {
                    found.push(call.func.clone());
                }
                Ok(TreeNodeRecursion::Continue)
            })?;
        }
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(found)
}
