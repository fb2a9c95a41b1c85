//! Column types in one spelling, so that a file's can be compared with a server's.

use sqlparser::tokenizer::{Token, Tokenizer};

use super::parse::dialect;
use crate::sample::Engine;

const MYSQL_SPATIAL: &str = "geometry point linestring polygon multipoint multilinestring multipolygon geometrycollection geomcollection";
const MYSQL_OTHERS: &str = "tinyint smallint mediumint int bigint serial decimal float double bit date time datetime timestamp year \
    char varchar nchar nvarchar binary varbinary tinytext text mediumtext longtext tinyblob blob mediumblob longblob enum set json \
    uuid inet4 inet6 vector";

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ColumnType {
    pub name: String,
    /// A length, a precision and a scale, or the members of an `ENUM`.
    pub modifiers: Vec<String>,
    pub unsigned: bool,
    pub array: bool,
}

impl ColumnType {
    /// Reads a type as a server's catalog or `sqlparser` prints it.
    pub fn from_text(engine: Engine, text: &str) -> Option<Self> {
        let tokens = Tokenizer::new(dialect(engine), text)
            .with_unescape(false)
            .tokenize()
            .ok()?;
        Some(Self::from_tokens(engine, &tokens))
    }

    pub fn from_tokens(engine: Engine, tokens: &[Token]) -> Self {
        let mut read = Self::default();
        let mut words = Vec::new();
        let mut in_parentheses = false;
        for token in tokens {
            match token {
                Token::LParen => in_parentheses = true,
                Token::RParen => in_parentheses = false,
                Token::Whitespace(_) | Token::Comma => {}
                Token::SingleQuotedString(member) | Token::DoubleQuotedString(member) => {
                    read.modifiers.push(member.clone());
                }
                _ if in_parentheses => read.modifiers.push(token.to_string().to_lowercase()),
                Token::LBracket => read.array = true,
                // What came before was the schema.
                Token::Period => words.clear(),
                Token::Word(word) if word.quote_style.is_some() => words.push(word.value.clone()),
                Token::Word(word) => match word.value.to_lowercase().as_str() {
                    "unsigned" | "zerofill" => read.unsigned = true,
                    "signed" => {}
                    "array" => read.array = true,
                    other => words.push(other.to_owned()),
                },
                _ => {}
            }
        }
        read.name = words.join(" ");
        match engine {
            Engine::Postgres => read.respell_for_postgres(),
            _ => read.respell_for_mysql(),
        }
        read
    }

    pub fn to_sql(&self) -> String {
        let quote = |member: &String| {
            if member.parse::<u64>().is_ok() {
                member.clone()
            } else {
                format!("'{member}'")
            }
        };
        let modifiers: Vec<_> = self.modifiers.iter().map(quote).collect();
        let modifiers = if modifiers.is_empty() {
            String::new()
        } else {
            format!("({})", modifiers.join(","))
        };
        let unsigned = if self.unsigned { " unsigned" } else { "" };
        format!(
            "{}{modifiers}{unsigned}{}",
            self.name,
            if self.array { "[]" } else { "" }
        )
    }

    pub fn number(&self, position: usize) -> Option<u64> {
        self.modifiers.get(position)?.parse().ok()
    }

    /// On MySQL, whether it has a character set.
    pub fn is_text(&self) -> bool {
        ["char", "text", "enum", "set"]
            .iter()
            .any(|end| self.name.ends_with(end))
    }

    pub fn is_spatial(&self) -> bool {
        MYSQL_SPATIAL.split(' ').any(|name| name == self.name)
    }

    /// The parser takes any word for a type, and so `ADD SYSTEM VERSIONING` for a column.
    pub fn is_known_to_mysql(&self) -> bool {
        self.is_spatial() || MYSQL_OTHERS.split(' ').any(|name| name == self.name)
    }

    pub fn is_serial(&self) -> bool {
        [
            "serial",
            "serial2",
            "serial4",
            "serial8",
            "smallserial",
            "bigserial",
        ]
        .contains(&self.name.as_str())
    }

    fn respell_for_postgres(&mut self) {
        let name = match self.name.as_str() {
            "int" | "int4" => "integer",
            "int2" => "smallint",
            "int8" => "bigint",
            "bool" => "boolean",
            "float4" => "real",
            "float" | "float8" => "double precision",
            "decimal" | "dec" => "numeric",
            "character varying" | "char varying" => "varchar",
            "character" => "char",
            "bit varying" => "varbit",
            "timestamp without time zone" => "timestamp",
            "timestamp with time zone" => "timestamptz",
            "time without time zone" => "time",
            "time with time zone" => "timetz",
            other => other,
        };
        self.name = name.to_owned();
        match (self.name.as_str(), self.modifiers.len()) {
            ("numeric", 1) => self.modifiers.push("0".into()),
            ("char" | "bit", 0) => self.modifiers.push("1".into()),
            _ => {}
        }
    }

    fn respell_for_mysql(&mut self) {
        let name = match self.name.as_str() {
            "integer" | "int4" => "int",
            "int8" => "bigint",
            "bool" | "boolean" => "tinyint",
            "numeric" | "dec" | "fixed" => "decimal",
            "double precision" | "real" => "double",
            "character varying" | "char varying" => "varchar",
            "character" => "char",
            other => other,
        };
        self.name = name.to_owned();
        match (self.name.as_str(), self.modifiers.len()) {
            // A display width does not change what is stored.
            ("tinyint" | "smallint" | "mediumint" | "int" | "bigint" | "year", _) => {
                self.modifiers.clear()
            }
            ("decimal", 0) => self.modifiers = vec!["10".into(), "0".into()],
            ("decimal", 1) | ("datetime" | "timestamp" | "time", 0) => {
                self.modifiers.push("0".into())
            }
            ("char" | "binary" | "bit", 0) => self.modifiers.push("1".into()),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_type_are_equal() {
        for (engine, one, other) in [
            (Engine::Postgres, "character varying(20)", "VARCHAR (20)"),
            (
                Engine::Postgres,
                "timestamp(3) with time zone",
                "pg_catalog.timestamptz(3)",
            ),
            (Engine::Postgres, "numeric(8,0)", "DECIMAL(8)"),
            (Engine::Postgres, "integer[]", "int4 ARRAY"),
            (Engine::MySql, "int(10) unsigned", "INTEGER UNSIGNED"),
            (Engine::MySql, "tinyint(1)", "bool"),
            (Engine::MySql, "enum('a','b')", "ENUM(\"a\", 'b')"),
        ] {
            assert_eq!(
                ColumnType::from_text(engine, one),
                ColumnType::from_text(engine, other)
            );
        }
    }
}
