//! `paimon-ingest` as a program with events of its own uses it.

use libtest_mimic::Trial;
use paimon_datafusion::arrow::datatypes::{DataType, Field, Schema};
use paimon_ingest::{Applier, Change, Destination, Event, Mark, Row, Types, Value};
use sql_tests::{Result, Sandbox, rows, trial};

pub fn trials() -> Vec<Trial> {
    vec![
        trial(
            "ingest/streams_replay_in_any_order",
            streams_replay_in_any_order(),
        ),
        trial(
            "ingest/a_second_copy_of_a_job_fails",
            a_second_copy_of_a_job_fails(),
        ),
    ]
}

fn insert(table: &'static str, value: Value<'static>) -> Event<'static> {
    Event::new([Change::Insert(Row::from_iter([("n", value)]))]).of_table(table)
}

async fn streams_replay_in_any_order() -> Result {
    let sandbox = Sandbox::empty()?;
    let session = sandbox.session().await?;
    let wide = Types::new(&Schema::new(vec![Field::new(
        "more",
        DataType::Int32,
        true,
    )]))?;
    let left = [
        insert("a", Value::Integer(1)),
        insert("a", Value::Integer(2)).with_types(&wide),
    ];
    let right = [
        insert("b", Value::Integer(10)),
        insert("a", Value::Integer(20)),
    ];

    // The new column commits what `a` has so far, and the program dies before `b` commits.
    let mut first = Applier::open(&session, Destination::database("db")).await?;
    for (stream, events) in [("right", &right), ("left", &left)] {
        for (offset, event) in (0..).zip(events) {
            first.apply(event, Some(&Mark::new(stream, offset))).await?;
        }
    }
    drop(first);
    assert_eq!(rows(&session, "SELECT SUM(n) FROM db.a").await?, [["21"]]);

    let mut second = Applier::open(&session, Destination::database("db")).await?;
    assert_eq!(second.position().offset("right"), None);
    let mut were_new = Vec::new();
    for (stream, events) in [("left", &left), ("right", &right)] {
        for (offset, event) in (0..).zip(events) {
            were_new.push(
                second
                    .apply(event, Some(&Mark::new(stream, offset)))
                    .await?,
            );
        }
    }
    assert_eq!(were_new, [false, true, true, false]);
    let refused = second
        .apply(&insert("a", Value::Text("x".into())), None)
        .await;
    assert!(refused.is_err_and(|error| error.is_bad_event()));
    second.commit().await?;
    let sums = "SELECT (SELECT SUM(n) FROM db.a), (SELECT SUM(n) FROM db.b)";
    assert_eq!(rows(&session, sums).await?, [["23", "10"]]);
    let third = Applier::open(&session, Destination::database("db")).await?;
    assert_eq!(third.position().offset("right"), Some(1));
    Ok(())
}

async fn a_second_copy_of_a_job_fails() -> Result {
    let sandbox = Sandbox::empty()?;
    let session = sandbox.session().await?;
    let open = || Applier::open(&session, Destination::table("t"));
    let (mut one, mut other) = (open().await?, open().await?);
    let (event, mark) = (insert("t", Value::Integer(1)), Mark::new("s", 0));
    one.apply(&event, Some(&mark)).await?;
    other.apply(&event, Some(&mark)).await?;
    one.commit().await?;
    assert!(
        other
            .commit()
            .await
            .is_err_and(|error| !error.is_bad_event())
    );
    assert!(other.apply(&event, None).await.is_err());
    assert_eq!(rows(&session, "SELECT n FROM t").await?, [["1"]]);
    Ok(())
}
