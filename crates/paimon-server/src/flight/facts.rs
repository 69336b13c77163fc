//! What the server says of itself, its dialect and its types.

use arrow_flight::error::Result;
use arrow_flight::sql::metadata::{
    SqlInfoData, SqlInfoDataBuilder, XdbcTypeInfo, XdbcTypeInfoData, XdbcTypeInfoDataBuilder,
};
use arrow_flight::sql::{
    Nullable, Searchable, SqlInfo, SqlNullOrdering as NullOrder, SqlSupportedCaseSensitivity,
    SqlSupportedTransaction, XdbcDataType,
};
use paimon_datafusion::arrow::ARROW_VERSION;

pub(super) fn of_server(read_only: bool) -> Result<SqlInfoData> {
    use SqlInfo::*;
    let texts = [
        (FlightSqlServerName, "paimon-sql"),
        (FlightSqlServerVersion, env!("CARGO_PKG_VERSION")),
        (FlightSqlServerArrowVersion, ARROW_VERSION),
        (SqlIdentifierQuoteChar, "`"),
        (SqlSearchStringEscape, "\\"),
        (SqlExtraNameCharacters, "$"),
        (SqlCatalogTerm, "catalog"),
        (SqlSchemaTerm, "database"),
        (SqlProcedureTerm, "procedure"),
    ];
    let flags = [
        (FlightSqlServerReadOnly, read_only),
        (FlightSqlServerSql, true),
        (FlightSqlServerSubstrait, false),
        (FlightSqlServerCancel, true),
        (FlightSqlServerBulkIngestion, true),
        (FlightSqlServerIngestTransactionsSupported, false),
        (SqlDdlCatalog, false),
        (SqlDdlSchema, !read_only),
        (SqlDdlTable, !read_only),
        (SqlAllTablesAreSelectable, true),
        (SqlSupportsColumnAliasing, true),
        (SqlNullPlusNullIsNull, true),
        (SqlSupportsTableCorrelationNames, true),
        (SqlSupportsDifferentTableCorrelationNames, false),
        (SqlSupportsExpressionsInOrderBy, true),
        (SqlSupportsOrderByUnrelated, true),
        (SqlSupportsLikeEscapeClause, true),
        (SqlSupportsNonNullableColumns, true),
        (SqlSupportsIntegrityEnhancementFacility, false),
        (SqlCatalogAtStart, true),
        (SqlSelectForUpdateSupported, false),
        (SqlStoredProceduresSupported, false),
        (SqlCorrelatedSubqueriesSupported, true),
        (SqlTransactionsSupported, false),
        (SqlBatchUpdatesSupported, true),
        (SqlSavepointsSupported, false),
        (SqlNamedParametersSupported, false),
    ];
    // The protocol has no other word for names that keep their case.
    let case = SqlSupportedCaseSensitivity::SqlCaseSensitivityUnknown as i32;
    let numbers = [
        (
            FlightSqlServerTransaction,
            SqlSupportedTransaction::None as i32,
        ),
        (SqlNullOrdering, NullOrder::SqlNullsSortedLow as i32),
        (SqlIdentifierCase, case),
        (SqlQuotedIdentifierCase, case),
        (SqlDefaultTransactionIsolation, 0),
        (SqlSupportedTransactionsIsolationLevels, 0),
    ];
    // JDBC asks for the words beyond the standard's, and the functions of its escape syntax.
    let empty_lists = [
        SqlKeywords,
        SqlNumericFunctions,
        SqlStringFunctions,
        SqlSystemFunctions,
        SqlDatetimeFunctions,
    ];
    let mut facts = SqlInfoDataBuilder::new();
    texts
        .into_iter()
        .for_each(|(key, text)| facts.append(key, text));
    flags
        .into_iter()
        .for_each(|(key, flag)| facts.append(key, flag));
    numbers
        .into_iter()
        .for_each(|(key, number)| facts.append(key, number));
    empty_lists
        .into_iter()
        .for_each(|key| facts.append(key, Vec::<String>::new()));
    facts.build()
}

pub(super) fn of_types() -> Result<XdbcTypeInfoData> {
    use XdbcDataType::*;
    // The name, the code, the most digits or characters, a literal's prefix, and the parameters.
    type Type<'a> = (&'a str, XdbcDataType, i32, Option<&'a str>, &'a [&'a str]);
    let types: [Type; 18] = [
        ("BOOLEAN", XdbcBit, 1, None, &[]),
        ("TINYINT", XdbcTinyint, 3, None, &[]),
        ("SMALLINT", XdbcSmallint, 5, None, &[]),
        ("INT", XdbcInteger, 10, None, &[]),
        ("BIGINT", XdbcBigint, 19, None, &[]),
        ("FLOAT", XdbcReal, 7, None, &[]),
        ("DOUBLE", XdbcDouble, 15, None, &[]),
        ("DECIMAL", XdbcDecimal, 38, None, &["precision", "scale"]),
        ("CHAR", XdbcChar, i32::MAX, Some("'"), &["length"]),
        ("VARCHAR", XdbcVarchar, i32::MAX, Some("'"), &["length"]),
        ("STRING", XdbcVarchar, i32::MAX, Some("'"), &[]),
        ("BINARY", XdbcBinary, i32::MAX, Some("x'"), &["length"]),
        (
            "VARBINARY",
            XdbcVarbinary,
            i32::MAX,
            Some("x'"),
            &["length"],
        ),
        ("BYTES", XdbcVarbinary, i32::MAX, Some("x'"), &[]),
        ("DATE", XdbcDate, 10, Some("DATE '"), &[]),
        ("TIME", XdbcTime, 12, Some("TIME '"), &["precision"]),
        (
            "TIMESTAMP",
            XdbcTimestamp,
            29,
            Some("TIMESTAMP '"),
            &["precision"],
        ),
        (
            "TIMESTAMP_LTZ",
            XdbcTimestamp,
            29,
            Some("TIMESTAMP '"),
            &["precision"],
        ),
    ];
    let mut listing = XdbcTypeInfoDataBuilder::new();
    for (name, code, size, prefix, parameters) in types {
        let is_number = prefix.is_none() && code != XdbcBit;
        let parameters = Vec::from_iter(parameters.iter().map(|it| it.to_string()));
        listing.append(XdbcTypeInfo {
            type_name: name.into(),
            data_type: code,
            sql_data_type: code,
            column_size: Some(size),
            literal_prefix: prefix.map(str::to_owned),
            literal_suffix: prefix.map(|_| "'".into()),
            create_params: Some(parameters).filter(|it| !it.is_empty()),
            nullable: Nullable::NullabilityNullable,
            case_sensitive: prefix == Some("'"),
            searchable: Searchable::Full,
            unsigned_attribute: is_number.then_some(false),
            num_prec_radix: is_number.then_some(10),
            minimum_scale: (code == XdbcDecimal).then_some(0),
            maximum_scale: (code == XdbcDecimal).then_some(size),
            ..XdbcTypeInfo::default()
        });
    }
    listing.build()
}
