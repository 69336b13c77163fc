//! A statement needs few file descriptors, however many files it writes or reads.

use std::process::Command;

use crate::Folder;

#[test]
fn many_partitions_fit_in_few_descriptors() {
    for key in ["", ", PRIMARY KEY (p, id) NOT ENFORCED"] {
        let sql = format!(
            "CREATE TABLE t (p BIGINT, id BIGINT{key}) PARTITIONED BY (p);
            INSERT INTO t SELECT MOD(n, 300), n FROM generate_series(1, 30000) AS series(n);
            SELECT COUNT(DISTINCT p) AS partitions, SUM(id) AS total FROM t"
        );
        let folder = Folder::new();
        let output = Command::new("sh")
            .args(["-c", "ulimit -n 200 && exec \"$@\"", "sh"])
            .arg(env!("CARGO_BIN_EXE_paimon-sql"))
            .args(["--memory-limit", "16M", "--format", "csv", "-c", &sql])
            .current_dir(folder.path(""))
            .output()
            .unwrap();
        assert_eq!(
            output.stdout, b"partitions,total\n300,450015000\n",
            "{output:?}"
        );
    }
}
