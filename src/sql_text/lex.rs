//! Splits a statement into code, literals and comments, as far as that can be done for certain.
//!
//! Where a literal ends can depend on session settings that no other session can see, and on the
//! server's version. One wrong guess turns the rest of the text inside out, so lexing stops at the
//! first token that has two readings.

use std::any::TypeId;

use sqlparser::dialect::{MySqlDialect, PostgreSqlDialect};
use sqlparser::tokenizer::{Location, Token, Tokenizer, Whitespace};

use super::Dialect;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Piece<'a> {
    /// A keyword, a name with its quotes, or a numbered placeholder.
    Word(&'a str),
    Symbol(&'a str),
    Literal,
    /// White space or a line comment.
    Space,
    /// With its delimiters.
    BlockComment(&'a str),
}

pub(super) struct Lexed<'a> {
    pub pieces: Vec<Piece<'a>>,
    /// Whether the pieces cover the whole statement.
    pub complete: bool,
}

pub(super) fn lex(text: &str, dialect: Dialect) -> Lexed<'_> {
    let mut tokens = Vec::new();
    // An error is an unclosed quote or comment. The tokens before it stand.
    let mut complete = Tokenizer::new(&Lexicon(dialect), text)
        .tokenize_with_location_into_buf(&mut tokens)
        .is_ok();

    let mut pieces = Vec::with_capacity(tokens.len());
    let mut rest = text;
    for spanned in &tokens {
        let (source, after) = split_token(rest, spanned.span.start, spanned.span.end);
        rest = after;
        let piece = classify(&spanned.token, source)
            .filter(|piece| !is_misread(pieces.last().copied(), *piece, dialect));
        pieces.extend(piece);
        if piece.is_none() || has_two_readings(&spanned.token, source, dialect) {
            return Lexed {
                pieces,
                complete: false,
            };
        }
    }
    if opens_literal(rest, dialect) {
        pieces.push(Piece::Literal);
    }
    complete &= rest.is_empty();
    Lexed { pieces, complete }
}

/// The tokeniser gives lines and columns, not offsets.
fn split_token(text: &str, start: Location, end: Location) -> (&str, &str) {
    let mut at = start;
    for (offset, character) in text.char_indices() {
        if at == end {
            return text.split_at(offset);
        }
        at = match character {
            '\n' => Location::new(at.line + 1, 1),
            _ => Location::new(at.line, at.column + 1),
        };
    }
    (text, "")
}

/// An allow-list: a token that is not known to be code is a literal, or `None` if it makes no sense.
fn classify<'a>(token: &Token, source: &'a str) -> Option<Piece<'a>> {
    let is_symbol = |c: char| "()[]{},;.:+-*/%^&|~!<>=@#".contains(c);
    let is_numbered = |digits: &str| digits.parse::<u16>().is_ok();
    Some(match token {
        Token::Whitespace(Whitespace::MultiLineComment(_)) => Piece::BlockComment(source),
        Token::Whitespace(_) => Piece::Space,
        // 0b101 and 1_000 arrive as words.
        Token::Word(_) if source.starts_with(|c: char| c.is_ascii_digit() || c == '.') => {
            Piece::Literal
        }
        Token::Word(_) => Piece::Word(source),
        Token::Placeholder(_) => match source.strip_prefix('$') {
            Some(digits) if is_numbered(digits) => Piece::Word(source),
            Some(_) => return None,
            None => Piece::Literal,
        },
        _ if source.chars().all(is_symbol) => Piece::Symbol(source),
        Token::Char(_) | Token::Backslash => return None,
        _ => Piece::Literal,
    })
}

/// Whether two pieces that touch show that the text is not what the tokeniser took it for.
fn is_misread(previous: Option<Piece>, piece: Piece, dialect: Dialect) -> bool {
    match (previous, piece) {
        // An unescaped apostrophe, as in 'O'Brien'.
        (Some(Piece::Literal), Piece::Word(_)) => true,
        // An operator has swallowed the first half of a comment's opening, as in ||/* or #--.
        (Some(Piece::Symbol(left)), Piece::Symbol(right)) => {
            (left.ends_with('/') && right.starts_with('*'))
                || (dialect == Dialect::Postgres && left.ends_with('-') && right.starts_with('-'))
        }
        _ => false,
    }
}

/// Whether a server might end this token somewhere else.
fn has_two_readings(token: &Token, source: &str, dialect: Dialect) -> bool {
    let could_open_something = |body: &str| {
        body.contains(['\'', '"', '`', '#']) || body.contains("/*") || body.contains("--")
    };
    match (token, dialect) {
        (Token::EscapedStringLiteral(_), _) => false,
        // Versioned comments and hints are code to some servers and comments to others.
        (Token::Whitespace(Whitespace::MultiLineComment(body)), Dialect::MySql) => {
            (body.starts_with(['!', '+']) || body.starts_with("M!")) && could_open_something(body)
        }
        // Only ASCII white space makes a comment of two dashes.
        (Token::Whitespace(Whitespace::SingleLineComment { prefix, comment }), Dialect::MySql) => {
            prefix == "--" && comment.starts_with(|c: char| !c.is_ascii())
        }
        // $a$ quotes from MySQL 8.1 on, and is a name before.
        (Token::DollarQuotedString(quoted), Dialect::MySql) => could_open_something(&quoted.value),
        (Token::DollarQuotedString(_) | Token::Whitespace(_) | Token::Word(_), _) => false,
        _ => has_backslash_before_quote(source),
    }
}

/// Whether that is an escape depends on NO_BACKSLASH_ESCAPES or standard_conforming_strings.
fn has_backslash_before_quote(literal: &str) -> bool {
    let Some(quote) = literal.chars().last().filter(|c| matches!(c, '\'' | '"')) else {
        return false;
    };
    literal.split(quote).any(|part| {
        let backslashes = part.bytes().rev().take_while(|byte| *byte == b'\\').count();
        backslashes % 2 == 1
    })
}

/// Whether the text that the tokeniser gave up on is a cut literal, rather than a comment or a name.
fn opens_literal(rest: &str, dialect: Dialect) -> bool {
    let rest = rest.trim_start_matches(|c: char| c.is_ascii_alphabetic());
    rest.starts_with(['\'', '$']) || (dialect == Dialect::MySql && rest.starts_with('"'))
}

/// The stock dialects pick one reading of backslashes and versioned comments, and let operators and
/// variable names run over quotes and comment marks. This one does none of that.
#[derive(Debug)]
struct Lexicon(Dialect);

impl sqlparser::dialect::Dialect for Lexicon {
    fn dialect(&self) -> TypeId {
        match self.0 {
            Dialect::Postgres => TypeId::of::<PostgreSqlDialect>(),
            Dialect::MySql => TypeId::of::<MySqlDialect>(),
        }
    }

    fn is_identifier_start(&self, c: char) -> bool {
        c.is_ascii_alphabetic() || c == '_' || !c.is_ascii()
    }

    fn is_identifier_part(&self, c: char) -> bool {
        self.is_identifier_start(c) || c.is_ascii_digit() || c == '$'
    }

    /// On MySQL a double quote opens a name only under ANSI_QUOTES, so it is taken for a literal.
    fn is_delimited_identifier_start(&self, c: char) -> bool {
        match self.0 {
            Dialect::Postgres => c == '"',
            Dialect::MySql => c == '`',
        }
    }

    fn supports_numeric_prefix(&self) -> bool {
        true
    }

    fn supports_nested_comments(&self) -> bool {
        self.0 == Dialect::Postgres
    }

    fn supports_string_escape_constant(&self) -> bool {
        self.0 == Dialect::Postgres
    }

    fn supports_hash_comment(&self) -> bool {
        self.0 == Dialect::MySql
    }

    fn requires_single_line_comment_whitespace(&self) -> bool {
        self.0 == Dialect::MySql
    }
}
