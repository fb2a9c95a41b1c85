//! Data that is not written as a literal: a password in the wrong quotes or in none, or a setting's bare value.

use sqlparser::keywords::ALL_KEYWORDS;

use super::Dialect;
use super::code::is_keyword;
use super::lex::{Lexed, Piece};

const QUERIES: &str = "SELECT INSERT UPDATE DELETE WITH REPLACE MERGE VALUES CALL EXPLAIN";
const TABLE_OBJECTS: &str = "TABLE TABLES INDEX VIEW TRIGGER";
const LOGIN_OBJECTS: &str =
    "ROLE USER GROUP SUBSCRIPTION SERVER MASTER REPLICATION REPLICA SLAVE GROUP_REPLICATION";
/// Parts of the words that announce a secret, however they end.
const SECRET_PARTS: &str =
    "passw pasw passphrase identif secret token conninfo credential _auth _key";
const BEFORE_NAME: &str =
    "FROM JOIN INTO UPDATE TABLE ON EXISTS FOR SET ROLE USER GROUP SUBSCRIPTION SERVER";
/// What the tokeniser's list lacks.
const MORE_KEYWORDS: &str =
    "MASTER SLAVE REPLICA SUBSCRIPTION IDENTIFIED MAX_USER_CONNECTIONS OFF XA";

fn is(piece: Option<&Piece<'_>>, keywords: &str) -> bool {
    piece.is_some_and(|piece| {
        keywords
            .split(' ')
            .any(|keyword| is_keyword(piece, &[keyword]))
    })
}

fn is_symbol(piece: Option<&Piece<'_>>, first_characters: &str) -> bool {
    matches!(piece, Some(Piece::Symbol(symbol)) if symbol.starts_with(|c| first_characters.contains(c)))
}

/// Neither a keyword nor a placeholder.
fn is_name(piece: &Piece<'_>) -> bool {
    matches!(piece, Piece::Word(word) if !word.starts_with('$')
        && ALL_KEYWORDS.binary_search(&word.to_ascii_uppercase().as_str()).is_err())
        && !is(Some(piece), MORE_KEYWORDS)
}

fn announces_secret(piece: &Piece<'_>) -> bool {
    let Piece::Word(word) = piece else {
        return false;
    };
    let word = word.to_ascii_lowercase();
    SECRET_PARTS.split(' ').any(|part| word.contains(part))
}

/// Turns such data into literals, and cuts the text where it may begin. Returns whether a secret may be set.
///
/// In a statement that the server may have refused, any word can be a mistyped value.
pub(super) fn hide(lexed: &mut Lexed<'_>, dialect: Dialect, may_have_failed: bool) -> bool {
    let is_code = |piece: &Piece<'_>| !matches!(piece, Piece::Space | Piece::BlockComment(_));
    let code: Vec<_> = lexed.pieces.iter().copied().filter(is_code).collect();
    let places: Vec<_> = (0..lexed.pieces.len())
        .filter(|place| is_code(&lexed.pieces[*place]))
        .collect();
    let (mut places, mut sets_secret, mut is_past_secret) = (places.into_iter(), false, false);
    for statement in code.split_inclusive(|piece| *piece == Piece::Symbol(";")) {
        let opens_with = |verbs, objects| {
            is(statement.first(), verbs) && (1..5).any(|at| is(statement.get(at), objects))
        };
        let is_of_tables = is(statement.first(), QUERIES)
            || is_symbol(statement.first(), "(")
            || opens_with(
                "CREATE ALTER DROP LOCK TRUNCATE OPTIMIZE ANALYZE",
                TABLE_OBJECTS,
            );
        let is_of_logins = opens_with("CREATE ALTER CHANGE START", LOGIN_OBJECTS)
            || is(statement.first(), "SET ALTER CREATE GRANT CLONE")
                && statement.iter().any(announces_secret);
        sets_secret |= !is_of_tables && is_of_logins;
        let is_strict = is_past_secret || !is_of_tables && (is_of_logins || may_have_failed);
        let is_of_settings = is(statement.first(), "SET")
            || opens_with("ALTER", "SYSTEM DATABASE FUNCTION") && !is_of_tables;
        let mut awaits_secret = false;
        for ((at, piece), place) in statement.iter().enumerate().zip(&mut places) {
            let (before, after) = (statement[..at].last(), statement.get(at + 1));
            let is_named = is(before, BEFORE_NAME)
                || is_symbol(before, ".@")
                || !is_strict && is_symbol(after, ".(");
            let is_cut = if awaits_secret {
                !(*piece == Piece::Literal
                    || is_symbol(Some(piece), "=")
                    || is(Some(piece), "NULL FOR TO BY WITH"))
            } else if is_strict {
                is_name(piece)
                    && (is_past_secret
                        || !(is_named || announces_secret(piece) && is_symbol(after, "=")))
            } else {
                // An address may have dots before its `@`.
                let mut ends = statement[at + 1..].iter().step_by(2);
                may_have_failed
                    && is_name(piece)
                    && is_symbol(ends.find(|end| !is_symbol(Some(end), ".")), "@")
            };
            let is_value = if is_of_settings {
                let is_listed = dialect == Dialect::Postgres && is_symbol(before, ",");
                (is_symbol(before, "=") || is(before, "TO") || is_listed)
                    && !is_symbol(after, "(")
                    && after != Some(&Piece::Literal)
            } else {
                may_have_failed && !is_strict && !is_named && !is_symbol(after, "=<>!")
            };
            if is_cut || is_value && is_name(piece) {
                lexed.pieces[place] = Piece::Literal;
            }
            if is_cut {
                lexed.pieces.truncate(place + 1);
                lexed.complete = false;
                return sets_secret || is_past_secret;
            }
            awaits_secret =
                is_strict && (announces_secret(piece) || awaits_secret && *piece != Piece::Literal);
            is_past_secret |= awaits_secret;
        }
    }
    sets_secret || is_past_secret
}
