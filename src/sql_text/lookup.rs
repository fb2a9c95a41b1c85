//! The table and the columns by which a statement picks its rows, where that is beyond doubt.
//!
//! A SQL parser is of no use here: MySQL's digests are not SQL, with `(...)` for a list.

use super::StatementText;
use super::code::{code_of, is_keyword};
use super::lex::Piece::{self, Literal, Symbol, Word};

/// MySQL cuts a digest at 1,024 bytes, not always with a mark, and the rest could begin with OR.
const MAX_BYTES: usize = 900;
const AFTER_WHERE: &[&str] = &[
    "FOR",
    "GROUP",
    "HAVING",
    "LIMIT",
    "LOCK",
    "OFFSET",
    "ORDER",
    "RETURNING",
];
/// Words that stand for a value, where a column could stand.
const CONSTANTS: &[&str] = &["FALSE", "NULL", "TRUE"];

#[derive(Debug, PartialEq, Eq)]
pub struct Lookup {
    pub schema: Option<String>,
    pub table: String,
    pub is_write: bool,
    /// Those compared for equality, then one compared with a range. None unless the whole condition is understood.
    pub columns: Vec<String>,
}

enum Comparison {
    Equal,
    Range,
}

impl StatementText {
    /// `None` unless this is a SELECT, UPDATE or DELETE of one table, with no subquery.
    pub fn lookup(&self) -> Option<Lookup> {
        let code = code_of(
            &self
                .certain_pieces()
                .filter(|_| self.raw.len() < MAX_BYTES)?,
        );
        // MySQL 9 marks the digest of a prepared statement so.
        let (verb, rest) = skip(&code, "EXECUTE").split_first()?;
        if rest
            .iter()
            .any(|piece| is_keyword(piece, &["SELECT"]) || *piece == Symbol(";"))
        {
            return None;
        }
        let (head, condition) = split_at(rest, &["WHERE"]);
        let source = match verb {
            _ if is_keyword(verb, &["SELECT", "DELETE"]) => split_at(head, &["FROM"]).1,
            _ if is_keyword(verb, &["UPDATE"]) && split_at(head, &["FROM"]).1.is_empty() => {
                split_at(head, &["SET"]).0
            }
            _ => return None,
        };
        let (schema, table, alias) = match split_at(source, AFTER_WHERE).0 {
            [Word(schema), Symbol("."), Word(table), alias @ ..] => (Some(schema), table, alias),
            [Word(table), alias @ ..] if !table.eq_ignore_ascii_case("ONLY") => {
                (None, table, alias)
            }
            _ => return None,
        };
        matches!(skip(alias, "AS"), [] | [Word(_)]).then(|| Lookup {
            schema: schema.map(|schema| self.unquoted(schema)),
            table: self.unquoted(table),
            is_write: !is_keyword(verb, &["SELECT"]),
            columns: (self.columns(split_at(condition, AFTER_WHERE).0)).unwrap_or_default(),
        })
    }

    fn columns(&self, mut condition: &[Piece<'_>]) -> Option<Vec<String>> {
        let (mut equal, mut ranged) = (Vec::new(), Vec::new());
        // With AND alone, parentheses change nothing.
        loop {
            while let [Symbol("("), rest @ ..] | [Word(_), Symbol("."), rest @ ..] = condition {
                condition = rest;
            }
            let [word @ Word(column), rest @ ..] = condition else {
                return None;
            };
            let (comparison, mut rest) = comparison(rest).filter(|_| value(&[*word]).is_none())?;
            let columns = match comparison {
                Comparison::Equal => &mut equal,
                Comparison::Range => &mut ranged,
            };
            let column = self.unquoted(column);
            columns.extend((!columns.contains(&column)).then_some(column));
            while let [Symbol(")"), after @ ..] = rest {
                rest = after;
            }
            match rest {
                [] => break,
                [and, rest @ ..] if is_keyword(and, &["AND"]) => condition = rest,
                _ => return None,
            }
        }
        ranged.retain(|column| !equal.contains(column));
        // Of two ranges an index serves one, and the text does not say which is the narrower.
        (ranged.len() <= 1).then(|| [equal, ranged].concat())
    }
}

/// What follows a column, and what follows that.
fn comparison<'a, 'b>(code: &'a [Piece<'b>]) -> Option<(Comparison, &'a [Piece<'b>])> {
    Some(match code {
        [Symbol("="), any, list @ ..] if is_keyword(any, &["ANY"]) => {
            (Comparison::Equal, values(list)?)
        }
        [Symbol("="), rest @ ..] => (Comparison::Equal, value(rest)?),
        [Symbol("<" | "<=" | ">" | ">="), rest @ ..] => (Comparison::Range, value(rest)?),
        [word, list @ ..] if is_keyword(word, &["IN"]) => (Comparison::Equal, values(list)?),
        [is, null, rest @ ..] if is_keyword(is, &["IS"]) && is_keyword(null, &["NULL"]) => {
            (Comparison::Equal, rest)
        }
        [word, rest @ ..] if is_keyword(word, &["BETWEEN"]) => {
            (Comparison::Range, value(skip(value(rest)?, "AND"))?)
        }
        _ => return None,
    })
}

/// What follows a literal or a parameter.
fn value<'a, 'b>(code: &'a [Piece<'b>]) -> Option<&'a [Piece<'b>]> {
    match code {
        [Literal, rest @ ..] => Some(rest),
        [piece @ Word(word), rest @ ..]
            if word.starts_with('$') || is_keyword(piece, CONSTANTS) =>
        {
            Some(rest)
        }
        _ => None,
    }
}

/// What follows a list of values in parentheses.
fn values<'a, 'b>(code: &'a [Piece<'b>]) -> Option<&'a [Piece<'b>]> {
    let mut rest = code.strip_prefix(&[Symbol("(")])?;
    loop {
        rest = match rest {
            [Symbol(")"), rest @ ..] => return Some(rest),
            [Symbol("," | "."), rest @ ..] => rest,
            _ => value(rest)?,
        };
    }
}

fn skip<'a, 'b>(code: &'a [Piece<'b>], keyword: &str) -> &'a [Piece<'b>] {
    match code {
        [first, rest @ ..] if is_keyword(first, &[keyword]) => rest,
        _ => code,
    }
}

/// What comes before the first of the keywords, and what comes after it.
fn split_at<'a, 'b>(
    code: &'a [Piece<'b>],
    keywords: &[&str],
) -> (&'a [Piece<'b>], &'a [Piece<'b>]) {
    let mut parts = code.splitn(2, |piece| is_keyword(piece, keywords));
    (
        parts.next().unwrap_or_default(),
        parts.next().unwrap_or_default(),
    )
}
