"""What every store must do."""

from engines.script import finish

SUMMING = "'merge-engine' = 'aggregation', 'fields.v.aggregate-function' = 'sum'"
KEYED = "(k INT PRIMARY KEY NOT ENFORCED, v INT)"


def lives_a_whole_life(ours):
    """Leaves `db.kept`, with the rows of `KEPT`."""
    ours.run("""
        CREATE DATABASE db; USE db;
        CREATE TABLE t (p STRING, k INT, v INT, PRIMARY KEY (p, k) NOT ENFORCED)
          PARTITIONED BY (p) WITH ('bucket' = '1');
        INSERT INTO t VALUES ('a b/%+é', 1, 1), ('c', 2, 2), ('c', 3, 3);
        CALL sys.create_tag('db.t', 'first');
        CALL sys.create_branch('db.t', 'draft', 'first');
        UPDATE t SET v = 20 WHERE k = 2;
        DELETE FROM t WHERE k = 3;
        ALTER TABLE t ADD w INT;
        CALL sys.compact('db.t');
        CALL sys.expire_snapshots(`table` => 'db.t', retain_max => 1, retain_min => 1);
        CALL sys.remove_orphan_files('db.t');
        ALTER TABLE t RENAME TO kept;
        INSERT INTO kept VALUES ('c', 4, 4, 4);
        CREATE DATABASE gone; CREATE TABLE gone.t AS SELECT * FROM kept; DROP DATABASE gone CASCADE;
    """)
    assert ours.run("SELECT p, k, v FROM db.kept ORDER BY k") == KEPT
    assert ours.run("SELECT SUM(v) FROM db.kept VERSION AS OF 'first'") == [["6"]]
    assert ours.run("SELECT SUM(v) FROM db.`kept$branch_draft`") == [["6"]]
    assert ours.run("SHOW TABLES FROM db") == [["kept"]]
    assert ours.run("SHOW DATABASES") == [["db"], ["default"]]


KEPT = [["a b/%+é", "1", "1"], ["c", "2", "20"], ["c", "4", "4"]]


def race(ours, script, processes=4):
    for process in [ours.spawn(script) for _ in range(processes)]:
        finish(process)


def loses_no_insert(ours, definition="(k INT, v INT)", inserts=5):
    """All processes write the same keys at about the same time. Returns the number of rows."""
    ours.run(f"CREATE TABLE t {definition}")
    race(ours, "".join(f"INSERT INTO t VALUES ({key}, 1);" for key in range(inserts)))
    [[rows, total]] = ours.run("SELECT COUNT(*), SUM(v) FROM t")
    assert int(total) == 4 * inserts
    return int(rows)


def takes_a_large_file(ours):
    """It is larger than one part of an upload."""
    ours.run("""
        CREATE TABLE large WITH ('file.compression' = 'none') AS
        SELECT value AS k, REPEAT(MD5(CAST(value AS STRING)), 100) AS s FROM range(3000)
    """)
    [[size]] = ours.run("SELECT MAX(file_size_in_bytes) FROM `large$files`")
    assert int(size) > 8 << 20
    intact = "SELECT COUNT(*) FROM large WHERE s = REPEAT(MD5(CAST(k AS STRING)), 100)"
    assert ours.run(intact) == [["3000"]]
