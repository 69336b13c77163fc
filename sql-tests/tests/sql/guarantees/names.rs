//! Hostile names are refused, or work and stay inside their folder.

use libtest_mimic::Trial;
use sql_tests::{Result, Sandbox, rows, run_script, trial};

use super::files_in;

const NAMES: [&str; 18] = [
    "..",
    ".",
    "../kept",
    "../../../../outside",
    "/kept",
    "a/b",
    "..\\kept",
    "%2E%2E%2Fkept",
    "50%",
    "line\nbreak",
    "nul\0",
    "del\u{7f}\u{85}",
    "a#1",
    "a?b=c*",
    " spaced ",
    "a,b",
    ".hidden.tmp",
    "名字",
];

/// The statements that give `NAME` to something, those that use it, a query that must then find the
/// value 7, and those that remove it. `FOLDER` holds all files that may change meanwhile.
struct Usage {
    what: &'static str,
    create: &'static str,
    fill: &'static str,
    query: &'static str,
    remove: &'static str,
    folder: &'static str,
}

const USAGES: [Usage; 6] = [
    Usage {
        what: "database",
        create: "CREATE DATABASE `NAME`",
        fill: "CREATE TABLE `NAME`.u AS SELECT 7 AS n",
        query: "SELECT n FROM `NAME`.u",
        remove: "DROP DATABASE `NAME` CASCADE",
        folder: "NAME.db",
    },
    Usage {
        what: "table",
        create: "CREATE TABLE `NAME` (n INT)",
        fill: "INSERT INTO `NAME` VALUES (7)",
        query: "SELECT n FROM `NAME`",
        remove: "DROP TABLE `NAME`",
        folder: "default.db/NAME",
    },
    Usage {
        what: "tag",
        create: "CALL sys.create_tag('t', 'NAME')",
        fill: "CALL sys.rename_tag('t', 'NAME', 'other'); CALL sys.rename_tag('t', 'other', 'NAME')",
        query: "SELECT 7 FROM `t$tags` WHERE tag_name = 'NAME'",
        remove: "CALL sys.delete_tag('t', 'NAME')",
        folder: "default.db/t/tag",
    },
    Usage {
        what: "branch",
        create: "CALL sys.create_branch('t', 'NAME')",
        fill: "ALTER TABLE `t$branch_NAME` ADD w INT",
        query: "SELECT 7 FROM `t$branches` WHERE branch_name = 'NAME'",
        remove: "CALL sys.delete_branch('t', 'NAME')",
        folder: "default.db/t/branch/branch-NAME",
    },
    Usage {
        what: "consumer",
        create: "CALL sys.reset_consumer('t', 'NAME', 1)",
        fill: "CALL sys.reset_consumer('t', 'NAME', 1)",
        query: "SELECT 7 FROM `t$consumers` WHERE consumer_id = 'NAME'",
        remove: "CALL sys.reset_consumer('t', 'NAME')",
        folder: "default.db/t/consumer",
    },
    Usage {
        what: "partition",
        create: "CREATE TABLE u (n INT, p STRING, q STRING) PARTITIONED BY (p, q)",
        fill: "INSERT INTO u VALUES (7, 'NAME', 'NAME');
            CALL sys.remove_orphan_files('u', CAST(NOW() AS STRING))",
        query: "SELECT n FROM u WHERE p = 'NAME'",
        remove: "DROP TABLE u",
        folder: "default.db/u",
    },
];

pub fn trials() -> Vec<Trial> {
    let test = |usage: Usage| trial(format!("guarantees/names/{}", usage.what), check(usage));
    USAGES.map(test).into()
}

async fn check(usage: Usage) -> Result {
    let sandbox = Sandbox::empty()?;
    let session = sandbox.session().await?;
    let neighbours = "CREATE TABLE t AS SELECT 1 AS n; CREATE TABLE kept AS SELECT 1 AS n;
        CREATE DATABASE kept";
    run_script(&session, neighbours).await?;
    let before = files_in(sandbox.folder())?;
    let mut accepted = 0;
    for name in NAMES {
        let named = |text: &str| text.replace("NAME", name);
        if let Err(error) = rows(&session, &named(usage.create)).await {
            assert!(format!("{error:?}").contains("cannot name"), "{error:?}");
            // Whatever it answers, it must remove nothing.
            let _ = rows(&session, &named(usage.remove)).await;
        } else {
            accepted += 1;
            run_script(&session, &named(usage.fill)).await?;
            assert_eq!(
                rows(&session, &named(usage.query)).await?,
                [["7"]],
                "{name:?}"
            );
            let folder = sandbox.warehouse().join(named(usage.folder));
            let mut outside = files_in(sandbox.folder())?;
            outside.retain(|file| !file.starts_with(&folder));
            assert_eq!(outside, before, "{name:?}");
            run_script(&session, &named(usage.remove)).await?;
        }
        assert_eq!(files_in(sandbox.folder())?, before, "{name:?}");
    }
    assert!(accepted > 5, "{accepted}");
    Ok(())
}
