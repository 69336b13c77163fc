use std::sync::Arc;

use libtest_mimic::Trial;
use paimon_datafusion::arrow::array::{ArrayRef, Int32Array, RecordBatch, StringArray};
use paimon_datafusion::{MetricValue, RowKind};
use sql_tests::{Result, Sandbox, rows, run_script, trial};

use super::assert_fails;

pub fn trials() -> Vec<Trial> {
    vec![
        trial("streaming/writer/commits_once", commits_once()),
        trial("streaming/writer/outlives_an_alter", outlives_an_alter()),
    ]
}

fn batch(keys: &[i32]) -> Result<RecordBatch> {
    let names = StringArray::from_iter_values(keys.iter().map(|key| format!("n{key}")));
    Ok(RecordBatch::try_from_iter([
        ("k", Arc::new(Int32Array::from(keys.to_vec())) as ArrayRef),
        ("name", Arc::new(names)),
    ])?)
}

async fn commits_once() -> Result {
    let sandbox = Sandbox::empty()?;
    let session = sandbox.session().await?;
    run_script(&session, "CREATE TABLE t (k INT, name STRING)").await?;
    let open = || session.stream_writer("default", "t", "job");
    let (mut writer, mut twin) = (open().await?, open().await?);
    assert_eq!(
        (writer.last_identifier(), writer.last_position()),
        (None, None)
    );
    for (identifier, affected) in [(7, Some(2)), (7, None), (3, None)] {
        writer.write(&batch(&[1, 2])?).await?;
        let outcome = writer.commit(identifier, Some("offset 2")).await?;
        assert_eq!(outcome.affected_rows(), affected);
    }
    writer.commit(8, Some("offset 5")).await?;

    twin.write(&batch(&[1, 2])?).await?;
    assert_fails(twin.commit(9, None).await, "another process has committed");
    assert_fails(twin.commit(9, None).await, "open a new one");

    let mut writer = open().await?;
    let last = (writer.last_identifier(), writer.last_position());
    assert_eq!(last, (Some(8), Some("offset 5")));
    let one = batch(&[1])?;
    assert_eq!(writer.schema().index_of("name")?, 1);
    let columns = "have the columns (name STRING), but must have (k INT, name STRING)";
    assert_fails(writer.write(&one.project(&[1])?).await, columns);
    assert_fails(writer.write_changes(&one, &[]).await, "one for each row");
    let deleted = writer.write_changes(&one, &[RowKind::Delete]).await;
    assert_fails(deleted, "has no primary key");
    let unnamed = session.stream_writer("default", "t", "../job").await;
    assert_fails(unnamed, "cannot be a commit user");

    let commits = "SELECT commit_user, commit_identifier, total_record_count FROM `t$snapshots`";
    let commits = rows(&session, commits).await?;
    assert_eq!(commits, [["job", "7", "2"], ["job", "8", "2"]]);
    let metrics = session.metrics();
    let durations = metrics.iter().find(|it| it.name() == "commitDuration");
    let durations = durations.ok_or("no commit was timed")?;
    let place = (durations.database(), durations.table(), durations.group());
    assert_eq!(place, ("default", "t", "commit"));
    let MetricValue::Histogram(durations) = durations.value() else {
        return Err("the durations are no histogram".into());
    };
    let (min, max) = (durations.min(), durations.max());
    assert_eq!(
        (durations.count(), durations.mean()),
        (2, (min + max) / 2.0)
    );
    assert!((durations.deviation() - (max - min) / 2_f64.sqrt()).abs() < 1e-6);
    let line = r#"paimon_commit_commitDuration_count{database="default",table="t"} 2"#;
    assert!(metrics.to_prometheus().lines().any(|it| it == line));
    Ok(())
}

/// Each commit here compacts the whole table, which must keep the column that was added.
async fn outlives_an_alter() -> Result {
    let sandbox = Sandbox::empty()?;
    let session = sandbox.session().await?;
    let table = "CREATE TABLE t (k INT PRIMARY KEY NOT ENFORCED, name STRING)
        WITH ('full-compaction.delta-commits' = '1')";
    run_script(&session, table).await?;
    let mut writer = session.stream_writer("default", "t", "job").await?;
    writer.write(&batch(&[1, 2])?).await?;
    writer.commit(1, None).await?;
    let alter = "ALTER TABLE t ADD extra INT FIRST; INSERT INTO t VALUES (30, 3, 'n3')";
    run_script(&session, alter).await?;
    let kinds = [RowKind::Delete, RowKind::Insert];
    writer.write_changes(&batch(&[1, 4])?, &kinds).await?;
    writer.commit(2, None).await?;
    assert_eq!(
        rows(&session, "SELECT * FROM t ORDER BY k").await?,
        [["NULL", "2", "n2"], ["30", "3", "n3"], ["NULL", "4", "n4"]]
    );
    Ok(())
}
