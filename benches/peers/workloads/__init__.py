"""The workloads by name, in the order in which they run."""

from peers.workloads import cluster, commits, keyed, planning, tpch, variants

HEADLINE = {"tpch": tpch.run, "keyed": keyed.run, "commits": commits.run}
FURTHER = {
    "variants": variants.table_kinds,
    "deletions": variants.deletion_vectors,
    "planning": planning.many_files,
    "start-up": planning.start_up,
    "growth": variants.growth,
    "cluster": cluster.run,
}
