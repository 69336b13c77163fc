//! Catalogs from a config file.

use crate::Folder;

/// `Folder` starts the command with `TZ` set to `UTC`.
const CONFIG: &str = r#"
default-catalog = "lake"

[catalogs.lake]
metastore = "jdbc"
uri = "jdbc:sqlite:${env:TZ}.db"
warehouse = "lake"
table-default.bucket = 3
jdbc.password = "hush"

[catalogs.unset]
warehouse = "${env:PAIMON_SQL_NO_SUCH_VARIABLE}"
"#;

fn configured(config: &str) -> Folder {
    let folder = Folder::new();
    std::fs::create_dir(folder.path("paimon-sql")).unwrap();
    folder.write("paimon-sql/config.toml", config);
    folder
}

#[test]
fn catalogs_open_from_the_users_file_and_the_environment() {
    let folder = configured(CONFIG);
    let sql = "CREATE TABLE t (a INT PRIMARY KEY NOT ENFORCED); SELECT * FROM `t$options`";
    assert!(folder.print("csv", sql).contains("bucket,3"));
    assert!(folder.path("UTC.db").exists() && folder.path("lake/default.db/t").exists());
    assert_eq!(
        folder.print("csv", "SHOW CATALOGS"),
        "catalog name\nlake\npaimon\nunset\n"
    );
    let shown = folder.print("csv", "SHOW CREATE CATALOG lake");
    assert!(
        shown.contains("${env:TZ}") && !shown.contains("hush"),
        "{shown}"
    );
}

#[test]
fn a_named_warehouse_is_current_despite_the_default() {
    let ended =
        configured(CONFIG).run(&["-w", "w", "--format", "csv", "-c", "SHOW CURRENT CATALOG"]);
    assert_eq!(ended.stdout, "current catalog name\npaimon\n");
}

#[test]
fn a_missing_variable_fails_only_its_catalog() {
    let ended = configured(CONFIG).run(&["-c", "SHOW TABLES; USE CATALOG unset"]);
    assert_eq!(ended.status, 1);
    assert!(
        ended
            .stderr
            .contains("variable PAIMON_SQL_NO_SUCH_VARIABLE"),
        "{ended:?}"
    );
}

#[test]
fn a_bad_file_is_wrong_usage_and_is_not_quoted() {
    for (config, message) in [
        ("[catalogs.a]\ntoken = \"hush", "other.toml: line 2"),
        ("[catalog.a]\ntoken = 'hush'", "unknown field `catalog`"),
        (
            "[catalogs]\ntoken = 'hush'",
            "[catalogs.token] must hold options",
        ),
        ("[catalogs.a]\ntoken = ['hush']", "'token' is not text"),
        (
            "[catalogs.paimon]\ntoken = 'hush'",
            "already has a catalog `paimon`",
        ),
        ("default-catalog = 'b'", "catalog `b` does not exist"),
    ] {
        let folder = Folder::new();
        folder.write("other.toml", config);
        let ended = folder.run(&["--config", "other.toml", "-c", "SELECT 1"]);
        assert_eq!(ended.status, 2, "{ended:?}");
        assert!(
            ended.stderr.contains(message) && !ended.stderr.contains("hush"),
            "{ended:?}"
        );
    }
    let ended = Folder::new().run(&["--config", "lost.toml", "-c", "SELECT 1"]);
    assert!(
        ended.status == 2 && ended.stderr.contains("lost.toml"),
        "{ended:?}"
    );
}
