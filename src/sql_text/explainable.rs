//! Whether a statement may be sent back to its server after `EXPLAIN`.
//!
//! Planning runs parts of a statement: MySQL evaluates derived tables and subqueries, PostgreSQL calls
//! immutable functions, and MariaDB takes row locks. Any client can choose the text, so all that is not
//! known to be inert is refused.

use std::collections::BTreeSet;

use super::code::{code_of, is_keyword};
use super::lex::Piece;
use super::{Dialect, StatementText};

/// Reserved on both engines, so that a parenthesis after one is no call.
const BEFORE_GROUP: &[&str] = &[
    "ALL", "AND", "DISTINCT", "ELSE", "FROM", "HAVING", "IN", "NOT", "ON", "OR", "SELECT", "THEN",
    "USING", "WHEN", "WHERE",
];
const BEFORE_GROUP_ON_MYSQL: &[&str] = &["BY", "INDEX", "JOIN", "KEY"];
const BEFORE_GROUP_ON_POSTGRES: &[&str] = &["ANY"];
/// Built in, and with no effect but their value.
const AGGREGATES: &[&str] = &["AVG", "COUNT", "MAX", "MIN", "SUM"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unexplainable {
    #[error("its text is cut off, or could be read in two ways")]
    Uncertain,
    #[error("it is not a single, plain SELECT")]
    NotOneSelect,
    #[error("it has a subquery, which EXPLAIN might run")]
    Subquery,
    #[error("it has a locking clause, and EXPLAIN might take the lock")]
    Locks,
    #[error("it calls a function, which EXPLAIN might run")]
    Calls,
    #[error("it has a hint, a versioned comment or a variable")]
    Extras,
}

/// A statement that has passed every check that its text allows. What its names stand for is the
/// caller's to check: a view can hide anything.
#[derive(Debug)]
pub struct Explainable<'a> {
    /// With its literals. It goes to the server that it came from, and nowhere else.
    pub sql: &'a str,
    pub names: BTreeSet<String>,
    /// The highest `$n`.
    pub parameters: u16,
}

impl StatementText {
    pub fn explainable(&self) -> Result<Explainable<'_>, Unexplainable> {
        let pieces = self.certain_pieces().ok_or(Unexplainable::Uncertain)?;
        // Servers differ on whether a lone carriage return ends a comment.
        let has_odd_control = (self.raw.replace("\r\n", "\n"))
            .contains(|c: char| c.is_control() && !matches!(c, '\n' | '\t'));
        if has_odd_control || self.raw.trim_end().ends_with("...") {
            return Err(Unexplainable::Uncertain);
        }
        let code = code_of(&pieces);
        let Some((_, rest)) =
            (code.split_first()).filter(|(verb, _)| is_keyword(verb, &["SELECT"]))
        else {
            return Err(Unexplainable::NotOneSelect);
        };
        let mut all = rest.iter().chain(
            pieces
                .iter()
                .filter(|piece| matches!(piece, Piece::BlockComment(_))),
        );
        if let Some(refusal) = all.find_map(|piece| refusal_of(piece, self.dialect)) {
            return Err(refusal);
        }
        if calls_a_function(&pieces, self.dialect) {
            return Err(Unexplainable::Calls);
        }
        let words = rest.iter().filter_map(|piece| match piece {
            Piece::Word(word) => Some(*word),
            _ => None,
        });
        let numbers = (words.clone()).filter_map(|word| word.strip_prefix('$')?.parse().ok());
        Ok(Explainable {
            sql: self.raw.trim_end().trim_end_matches(';'),
            names: words.map(|word| self.unquoted(word)).collect(),
            parameters: numbers.max().unwrap_or(0),
        })
    }
}

fn refusal_of(piece: &Piece<'_>, dialect: Dialect) -> Option<Unexplainable> {
    let is = |keywords| is_keyword(piece, keywords);
    Some(match piece {
        _ if is(&["SELECT", "TABLE", "VALUES", "WITH"]) => Unexplainable::Subquery,
        _ if is(&["FOR", "LOCK"]) => Unexplainable::Locks,
        _ if is(&["INTO", "PROCEDURE"]) => Unexplainable::NotOneSelect,
        Piece::Symbol(symbol) if symbol.contains(';') => Unexplainable::NotOneSelect,
        Piece::Symbol(symbol) if dialect == Dialect::MySql && symbol.contains(['@', '{']) => {
            Unexplainable::Extras
        }
        // A hint can lift our time limit.
        Piece::BlockComment(comment)
            if ["/*!", "/*+", "/*M!"]
                .iter()
                .any(|mark| comment.starts_with(mark)) =>
        {
            Unexplainable::Extras
        }
        _ => return None,
    })
}

fn calls_a_function(pieces: &[Piece<'_>], dialect: Dialect) -> bool {
    let of_dialect = match dialect {
        Dialect::Postgres => BEFORE_GROUP_ON_POSTGRES,
        Dialect::MySql => BEFORE_GROUP_ON_MYSQL,
    };
    let (mut before, mut latest, mut touches) = (Piece::Space, Piece::Space, false);
    for piece in pieces {
        if matches!(piece, Piece::Space | Piece::BlockComment(_)) {
            touches = false;
            continue;
        }
        if *piece == Piece::Symbol("(") && !matches!(latest, Piece::Symbol(_)) {
            // After a dot any word is a name. On MySQL, so is an aggregate with a space after it.
            let is_inert = before != Piece::Symbol(".")
                && (is_keyword(&latest, BEFORE_GROUP)
                    || is_keyword(&latest, of_dialect)
                    || (touches && is_keyword(&latest, AGGREGATES)));
            if !is_inert {
                return true;
            }
        }
        (before, latest, touches) = (latest, *piece, true);
    }
    false
}
