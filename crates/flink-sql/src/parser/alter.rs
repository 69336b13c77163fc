//! Reads the changes of `ALTER TABLE`.

use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::Reader;
use super::words::{Parsed, Words};
use crate::ast::*;

impl Reader<'_> {
    pub(super) fn alter_table(&mut self) -> Parsed<AlterTable> {
        let if_exists = self.parser.eat("IF EXISTS");
        let name = self.parser.name()?;
        let change = if self.parser.at("SET") || self.parser.at("RESET") {
            TableChange::Options(self.options_change()?)
        } else {
            self.table_change()?
        };
        Ok(AlterTable {
            name,
            if_exists,
            change,
        })
    }

    fn table_change(&mut self) -> Parsed<TableChange> {
        let verb = self
            .parser
            .require_any(&["ADD", "MODIFY", "DROP", "RENAME", "SET", "RESET"])?;
        let at_distribution =
            self.parser.at("DISTRIBUTION BY") || self.parser.at("DISTRIBUTION INTO");
        Ok(match verb {
            "RENAME" if self.parser.eat("TO") => TableChange::RenameTo(self.parser.name()?),
            "RENAME" => {
                self.parser.eat("COLUMN");
                let from = self.parser.name()?;
                self.parser.require("TO")?;
                TableChange::RenameColumn {
                    from,
                    to: self.parser.name()?.object,
                }
            }
            "DROP" => self.drop_from_table()?,
            _ if at_distribution => {
                self.parser.advance_token();
                TableChange::SetDistribution(self.distribution()?)
            }
            "ADD" if self.parser.at("PARTITION") || self.parser.at("IF NOT EXISTS") => {
                TableChange::AddPartitions {
                    if_not_exists: self.parser.eat("IF NOT EXISTS"),
                    partitions: self.partitions()?,
                }
            }
            _ => {
                self.parser.eat_any(&["COLUMNS", "COLUMN"]);
                let change = if verb == "ADD" {
                    TableChange::Add
                } else {
                    TableChange::Modify
                };
                change(self.elements(true)?)
            }
        })
    }

    fn drop_from_table(&mut self) -> Parsed<TableChange> {
        if self.parser.at("PARTITION") || self.parser.at("IF EXISTS") {
            let if_exists = self.parser.eat("IF EXISTS");
            return Ok(TableChange::DropPartitions {
                if_exists,
                partitions: self.partitions()?,
            });
        }
        Ok(
            match self.parser.eat_any(&[
                "PRIMARY KEY",
                "CONSTRAINT",
                "WATERMARK",
                "DISTRIBUTION",
                "COLUMNS",
                "COLUMN",
            ]) {
                Some("PRIMARY KEY") => TableChange::DropPrimaryKey,
                Some("CONSTRAINT") => TableChange::DropConstraint(self.parser.identifier()?),
                Some("WATERMARK") => TableChange::DropWatermark,
                Some("DISTRIBUTION") => TableChange::DropDistribution,
                _ if self.parser.at_token(&Token::LParen) => {
                    let names = self
                        .parser
                        .parse_parenthesized(|parser| parser.parse_comma_separated(Parser::name))?;
                    TableChange::DropColumns(names)
                }
                _ => TableChange::DropColumns(vec![self.parser.name()?]),
            },
        )
    }

    /// One or more `PARTITION (…)`, with or without commas between them.
    fn partitions(&mut self) -> Parsed<Vec<PartitionSpec>> {
        let mut partitions = Vec::new();
        while partitions.is_empty()
            || self.parser.consume_token(&Token::Comma)
            || self.parser.at("PARTITION")
        {
            if !self.parser.at("PARTITION") {
                return self.parser.missing("PARTITION");
            }
            partitions.push(self.partition_clause()?);
        }
        Ok(partitions)
    }
}
