//! A statement's words and symbols, for decisions that must not rest on a guess.

use super::lex::{self, Piece};
use super::{Dialect, StatementText};

impl StatementText {
    /// Every piece, if the text is whole and has only one reading.
    pub(super) fn certain_pieces(&self) -> Option<Vec<Piece<'_>>> {
        let lexed = lex::lex(&self.raw, self.dialect);
        (lexed.complete && !self.capped).then_some(lexed.pieces)
    }

    /// The name that a word stands for.
    pub(super) fn unquoted(&self, word: &str) -> String {
        let quote = match self.dialect {
            Dialect::Postgres => "\"",
            Dialect::MySql => "`",
        };
        match (word.strip_prefix(quote)).and_then(|word| word.strip_suffix(quote)) {
            Some(name) => name.replace(&quote.repeat(2), quote),
            None if self.dialect == Dialect::Postgres => word.to_ascii_lowercase(),
            None => word.to_owned(),
        }
    }
}

/// Without white space, comments and a final semicolon.
pub(super) fn code_of<'a>(pieces: &[Piece<'a>]) -> Vec<Piece<'a>> {
    let mut code = pieces.to_vec();
    code.retain(|piece| !matches!(piece, Piece::Space | Piece::BlockComment(_)));
    code.pop_if(|piece| *piece == Piece::Symbol(";"));
    code
}

/// A quoted name is never a keyword, since it keeps its quotes.
pub(super) fn is_keyword(piece: &Piece<'_>, keywords: &[&str]) -> bool {
    matches!(piece, Piece::Word(word) if keywords.iter().any(|keyword| word.eq_ignore_ascii_case(keyword)))
}
