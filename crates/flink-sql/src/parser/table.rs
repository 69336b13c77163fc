//! Reads the definition of a table.

use sqlparser::tokenizer::Token;

use super::ddl::ddl;
use super::words::{Parsed, Words, error_at};
use super::{Reader, types};
use crate::ast::*;

const LIKE_STRATEGIES: [(&str, LikeStrategy); 3] = [
    ("INCLUDING", LikeStrategy::Including),
    ("EXCLUDING", LikeStrategy::Excluding),
    ("OVERWRITING", LikeStrategy::Overwriting),
];

const LIKE_FEATURES: [(&str, LikeFeature); 8] = [
    ("ALL", LikeFeature::All),
    ("CONSTRAINTS", LikeFeature::Constraints),
    ("DISTRIBUTION", LikeFeature::Distribution),
    ("GENERATED", LikeFeature::Generated),
    ("METADATA", LikeFeature::Metadata),
    ("OPTIONS", LikeFeature::Options),
    ("PARTITIONS", LikeFeature::Partitions),
    ("WATERMARKS", LikeFeature::Watermarks),
];

impl Reader<'_> {
    pub(super) fn create_table(&mut self, mode: CreateMode, temporary: bool) -> Parsed<Statement> {
        let name = self.parser.name()?;
        let elements = self.optional_elements()?;
        let comment = self.parser.string_after("COMMENT")?;
        let mut distribution = self.optional_distribution()?;
        let partitioned_by = if self.parser.eat("PARTITIONED BY") {
            self.columns()?
        } else {
            Vec::new()
        };
        if distribution.is_none() {
            distribution = self.optional_distribution()?;
        }
        let options = self.parser.properties_after("WITH")?;
        let (like, query) = match self.parser.eat_any(&["LIKE", "AS"]) {
            Some("LIKE") => (Some(self.like()?), None),
            Some(_) => (None, Some(self.query()?)),
            None => (None, None),
        };
        Ok(ddl(Ddl::CreateTable(Box::new(CreateTable {
            name,
            mode,
            temporary,
            elements,
            comment,
            distribution,
            partitioned_by,
            options,
            like,
            query,
        }))))
    }

    pub(super) fn optional_elements(&mut self) -> Parsed<TableElements> {
        if self.parser.at_token(&Token::LParen) {
            self.elements(false)
        } else {
            Ok(TableElements::default())
        }
    }

    /// A list of elements in parentheses, or one without.
    pub(super) fn elements(&mut self, altering: bool) -> Parsed<TableElements> {
        let mut elements = TableElements::default();
        let listed = self.parser.consume_token(&Token::LParen);
        self.element(&mut elements, altering)?;
        while listed && !self.parser.consume_token(&Token::RParen) {
            if !self.parser.consume_token(&Token::Comma) {
                return self.parser.missing("a comma or a closing parenthesis");
            }
            self.element(&mut elements, altering)?;
        }
        Ok(elements)
    }

    fn element(&mut self, elements: &mut TableElements, altering: bool) -> Parsed<()> {
        let location = self.parser.location();
        if self.parser.eat("WATERMARK FOR") {
            let column = self.parser.identifier()?;
            self.parser.require("AS")?;
            let expression = self.written(Self::expr)?;
            if elements
                .watermark
                .replace(Watermark { column, expression })
                .is_some()
            {
                return error_at(location, "a table can have only one watermark");
            }
        } else if self.at_constraint() {
            self.primary_key(elements, None)?;
        } else {
            let column = self.column(elements, altering)?;
            elements.columns.push(column);
        }
        Ok(())
    }

    fn at_constraint(&self) -> bool {
        ["CONSTRAINT", "PRIMARY KEY", "UNIQUE"]
            .iter()
            .any(|phrase| self.parser.at(phrase))
    }

    fn primary_key(&mut self, elements: &mut TableElements, inline: Option<&str>) -> Parsed<()> {
        let location = self.parser.location();
        let name = self
            .parser
            .eat("CONSTRAINT")
            .then(|| self.parser.identifier())
            .transpose()?;
        if self.parser.at("UNIQUE") {
            return error_at(
                location,
                "UNIQUE constraints are not supported; use PRIMARY KEY … NOT ENFORCED",
            );
        }
        self.parser.require("PRIMARY KEY")?;
        let columns = match inline {
            Some(column) => vec![column.to_owned()],
            None => self.columns()?,
        };
        self.parser.require("NOT ENFORCED")?;
        if elements
            .primary_key
            .replace(PrimaryKey { name, columns })
            .is_some()
        {
            return error_at(
                location,
                "a table can have only one primary key; list its columns in one PRIMARY KEY (…)",
            );
        }
        Ok(())
    }

    fn column(&mut self, elements: &mut TableElements, altering: bool) -> Parsed<Column> {
        let path = if altering {
            self.parser.name()?
        } else {
            Name::bare(self.parser.identifier()?)
        };
        let mut column = Column {
            parents: path.qualifiers,
            name: path.object,
            kind: self.column_kind()?,
            comment: None,
            position: None,
        };
        loop {
            if let Some(comment) = self.parser.string_after("COMMENT")? {
                column.comment = Some(comment);
            } else if self.at_constraint() {
                self.primary_key(elements, Some(&column.name))?;
            } else if altering && self.parser.eat("FIRST") {
                column.position = Some(ColumnPosition::First);
            } else if altering && self.parser.eat("AFTER") {
                column.position = Some(ColumnPosition::After(self.parser.name()?.object));
            } else if let ColumnKind::Physical { data_type, default } = &mut column.kind {
                match self.parser.eat_any(&["DEFAULT", "NOT NULL"]) {
                    Some("DEFAULT") => *default = Some(self.written(Self::default_value)?),
                    Some(_) => data_type.nullable = false,
                    None => return Ok(column),
                }
            } else {
                return Ok(column);
            }
        }
    }

    /// One operand, so that a following `NOT NULL` is left to the column.
    fn default_value(&mut self) -> Parsed<Expr> {
        self.parser.parse_prefix()
    }

    fn column_kind(&mut self) -> Parsed<ColumnKind> {
        if self.parser.eat("AS") {
            return self.written(Self::expr).map(ColumnKind::Computed);
        }
        let data_type = types::data_type(&mut self.parser)?;
        if !self.parser.eat("METADATA") {
            return Ok(ColumnKind::Physical {
                data_type,
                default: None,
            });
        }
        Ok(ColumnKind::Metadata {
            data_type,
            key: self.parser.string_after("FROM")?,
            is_virtual: self.parser.eat("VIRTUAL"),
        })
    }

    fn optional_distribution(&mut self) -> Parsed<Option<Distribution>> {
        self.parser
            .eat("DISTRIBUTED")
            .then(|| self.distribution())
            .transpose()
    }

    pub(super) fn distribution(&mut self) -> Parsed<Distribution> {
        if self.parser.at("BY RANGE") {
            return error_at(
                self.parser.location(),
                "distribution BY RANGE is not supported; buckets are chosen by hash",
            );
        }
        let columns = match self.parser.eat_any(&["BY HASH", "BY"]) {
            Some(_) => self.columns()?,
            None if self.parser.at("INTO") => Vec::new(),
            None => return self.parser.missing("BY or INTO"),
        };
        let mut buckets = None;
        if self.parser.eat("INTO") {
            buckets = Some(types::number(
                &mut self.parser,
                "number of buckets",
                1..=i32::MAX as u32,
            )?);
            self.parser.require("BUCKETS")?;
        }
        Ok(Distribution { columns, buckets })
    }

    fn like(&mut self) -> Parsed<Like> {
        let source = self.parser.name()?;
        let mut options = Vec::new();
        if self.parser.consume_token(&Token::LParen) {
            while !self.parser.consume_token(&Token::RParen) {
                options.push((self.choose(&LIKE_STRATEGIES)?, self.choose(&LIKE_FEATURES)?));
                let _ = self.parser.consume_token(&Token::Comma);
            }
        }
        Ok(Like { source, options })
    }

    fn choose<T: Copy>(&mut self, choices: &[(&str, T)]) -> Parsed<T> {
        match choices.iter().find(|(word, _)| self.parser.eat(word)) {
            Some((_, choice)) => Ok(*choice),
            None => {
                let words: Vec<_> = choices.iter().map(|(word, _)| *word).collect();
                self.parser.missing(&words.join(" or "))
            }
        }
    }
}
