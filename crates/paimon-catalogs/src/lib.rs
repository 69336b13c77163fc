//! Clients of the REST, JDBC, Hive and Gravitino catalogs.
