//! Writes lexed pieces as one line without data.

use super::lex::{Lexed, Piece};
use super::tags::Tags;

/// Stands for the rest of a list or of the statement.
pub(super) const OMITTED: &str = "...";
const FOLDED_LIST: &str = "?, ...";

pub(super) fn render(lexed: &Lexed) -> String {
    let mut line = Line::default();
    let mut tags = Tags::default();
    for piece in &lexed.pieces {
        match *piece {
            Piece::Space => line.space(),
            Piece::BlockComment(comment) => {
                tags.read(comment);
                line.space();
            }
            Piece::Literal => line.literal(),
            Piece::Symbol("(") => line.open(),
            Piece::Symbol(")") => line.close(),
            Piece::Symbol(text) | Piece::Word(text) => line.code(text),
        }
    }
    if !lexed.complete {
        line.space();
        line.code(OMITTED);
    }
    if let Some(comment) = tags.comment() {
        line.space();
        line.code(&comment);
    }
    line.text.trim_end().to_owned()
}

#[derive(Default)]
struct Line {
    text: String,
    /// Offsets of the parentheses that are not closed yet.
    open_groups: Vec<usize>,
}

impl Line {
    fn space(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with(' ') {
            self.text.push(' ');
        }
    }

    /// A quoted name can hold line breaks and terminal escapes.
    fn code(&mut self, text: &str) {
        let is_unprintable = |c: char| c.is_control() || c.is_whitespace();
        self.text.extend(
            text.chars()
                .map(|c| if is_unprintable(c) { ' ' } else { c }),
        );
    }

    fn literal(&mut self) {
        self.drop_literal_prefix();
        match before_comma(&self.text) {
            Some(list) if list.ends_with(FOLDED_LIST) => self.text.truncate(list.len()),
            Some(list) if list.ends_with('?') => {
                self.text.truncate(list.len() - 1);
                self.text.push_str(FOLDED_LIST);
            }
            _ => self.text.push('?'),
        }
    }

    /// Takes back what turns out to be part of the literal: a sign, `N`, `U&` or `_utf8mb4`.
    fn drop_literal_prefix(&mut self) {
        let before_word = self
            .text
            .trim_end_matches(|c: char| c.is_alphanumeric() || matches!(c, '_' | '&'));
        let word = &self.text[before_word.len()..];
        if word.starts_with('_') || ["n", "u&"].iter().any(|p| word.eq_ignore_ascii_case(p)) {
            self.text.truncate(before_word.len());
        } else if let Some(before_sign) = self.text.strip_suffix(['-', '+'])
            && before_sign
                .trim_end()
                .ends_with(['(', '[', ',', '=', '<', '>'])
        {
            self.text.pop();
        }
    }

    fn open(&mut self) {
        self.open_groups.push(self.text.len());
        self.text.push('(');
    }

    /// Folds a row that repeats the one before it, as in a bulk INSERT.
    fn close(&mut self) {
        self.text.push(')');
        let Some((before, row)) = self
            .open_groups
            .pop()
            .and_then(|start| self.text.split_at_checked(start))
        else {
            return;
        };
        let Some(rows) = before_comma(before).filter(|_| row.contains('?')) else {
            return;
        };
        let rows = rows
            .strip_suffix(OMITTED)
            .and_then(before_comma)
            .unwrap_or(rows);
        if rows.ends_with(row) {
            self.text.truncate(rows.len());
            self.text.push_str(", ");
            self.text.push_str(OMITTED);
        }
    }
}

/// The text up to its final comma, if it ends in one.
fn before_comma(text: &str) -> Option<&str> {
    text.trim_end().strip_suffix(',').map(str::trim_end)
}
