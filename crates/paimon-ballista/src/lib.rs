//! Runs the statements of a session on a Ballista cluster.
