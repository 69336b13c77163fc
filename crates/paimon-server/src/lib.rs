//! The REST catalog server.
