//! Whether a user's own query may be sent. The server refuses writes too; this catches what it would allow in a
//! read-only transaction, as far as the text shows it.

use super::Dialect;
use super::code::is_keyword;
use super::lex::{self, Piece};

/// Harmless functions whose names begin as those below do.
const LOOK_ALIKES: [&str; 2] = ["get_locks", "pg_backup_start_time"];
/// Beginnings of the names of built-in functions that lock, signal or change something, or run other SQL.
const ACTING_FUNCTIONS: &[&str] = &[
    "dblink",
    "get_lock",
    "lo_export",
    "lo_import",
    "pg_advisory_",
    "pg_backup_start",
    "pg_backup_stop",
    "pg_cancel_backend",
    "pg_copy_",
    "pg_create_",
    "pg_drop_",
    "pg_logical_emit_",
    "pg_logical_slot_get_",
    "pg_notify",
    "pg_promote",
    "pg_reload_conf",
    "pg_replication_origin_",
    "pg_replication_slot_advance",
    "pg_rotate_logfile",
    "pg_start_backup",
    "pg_stat_reset",
    "pg_stat_statements_reset",
    "pg_stop_backup",
    "pg_switch_wal",
    "pg_terminate_backend",
    "pg_try_advisory_",
    "pg_wal_replay_pause",
    "pg_wal_replay_resume",
    "query_to_xml",
    "service_get_",
    "set_config",
];

/// A keyword, and those after it that make a locking clause.
const LOCKING_CLAUSES: [(&str, &[&str]); 2] = [
    ("FOR", &["UPDATE", "SHARE", "NO", "KEY"]),
    ("LOCK", &["IN"]),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NotReadOnly {
    #[error("it has an unclosed quote, comment or parenthesis, or a backslash before a quote")]
    Uncertain,
    #[error("it is more than one statement")]
    Several,
    #[error("it is not a SELECT, nor a SHOW of settings or status")]
    NoSelect,
    #[error("it writes, with INTO or DELETE")]
    Writes,
    #[error("it has a locking clause")]
    Locks,
    #[error("it calls a function that locks or changes something ({0})")]
    Acts(&'static str),
    #[error("it has a hint or a versioned comment, which could lift the time limit")]
    Hint,
}

/// One statement that has passed, without its semicolon.
#[derive(Clone, PartialEq, Eq)]
pub struct ReadOnly {
    sql: String,
    pub is_show: bool,
}

/// Its literals may be secrets.
impl std::fmt::Debug for ReadOnly {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("ReadOnly")
    }
}

impl ReadOnly {
    pub fn new(text: &str, dialect: Dialect) -> Result<Self, NotReadOnly> {
        // Servers differ on whether a lone carriage return ends a comment.
        let text = text.replace("\r\n", "\n");
        let lexed = lex::lex(&text, dialect);
        if !lexed.complete || text.contains(['\r', '\0']) {
            return Err(NotReadOnly::Uncertain);
        }
        let mut code = lexed.pieces;
        let is_hint = |piece: &Piece<'_>| {
            matches!(piece, Piece::BlockComment(comment)
                if ["/*!", "/*+", "/*M!"].iter().any(|mark| comment.starts_with(mark)))
        };
        if dialect == Dialect::MySql && code.iter().any(is_hint) {
            return Err(NotReadOnly::Hint);
        }
        code.retain(|piece| !matches!(piece, Piece::Space | Piece::BlockComment(_)));
        let mut end = text.len();
        while let Some(Piece::Symbol(last)) = code.pop_if(|piece| *piece == Piece::Symbol(";")) {
            end = last.as_ptr().addr() - text.as_ptr().addr();
        }
        check_symbols(&code)?;
        let is_show = check_verb(&code, dialect)?;
        if is_show && code.iter().any(|piece| is_keyword(piece, &["SELECT"])) {
            return Err(NotReadOnly::NoSelect);
        }
        let mut pairs = code.iter().zip(code.iter().skip(1));
        match pairs.find_map(|(first, second)| refusal_of(first, second)) {
            Some(refusal) => Err(refusal),
            None => Ok(Self {
                sql: text[..end].to_owned(),
                is_show,
            }),
        }
    }

    /// For the server that it was written for, and nowhere else.
    pub fn sql(&self) -> &str {
        &self.sql
    }
}

/// With its parentheses in pairs, it cannot reach out of a query that wraps it.
fn check_symbols(code: &[Piece<'_>]) -> Result<(), NotReadOnly> {
    let mut depth = 0_usize;
    for piece in code {
        match piece {
            Piece::Symbol(symbol) if symbol.contains(';') => return Err(NotReadOnly::Several),
            Piece::Symbol("(") => depth += 1,
            Piece::Symbol(")") => depth = depth.checked_sub(1).ok_or(NotReadOnly::Uncertain)?,
            _ => {}
        }
    }
    (depth == 0).then_some(()).ok_or(NotReadOnly::Uncertain)
}

/// Whether it is a `SHOW`. MySQL puts no time limit on those, so only the two that read memory pass.
fn check_verb(code: &[Piece<'_>], dialect: Dialect) -> Result<bool, NotReadOnly> {
    let is_noise = |piece: &&Piece<'_>| {
        **piece == Piece::Symbol("(") || is_keyword(piece, &["GLOBAL", "SESSION"])
    };
    let mut words = code.iter().filter(|piece| !is_noise(piece));
    let verb = words.next().ok_or(NotReadOnly::NoSelect)?;
    if is_keyword(verb, &["SELECT", "WITH", "VALUES", "TABLE"]) {
        return Ok(false);
    }
    let reads_memory = dialect == Dialect::Postgres
        || (words.next()).is_some_and(|what| is_keyword(what, &["STATUS", "VARIABLES"]));
    (is_keyword(verb, &["SHOW"]) && reads_memory)
        .then_some(true)
        .ok_or(NotReadOnly::NoSelect)
}

fn refusal_of(first: &Piece<'_>, second: &Piece<'_>) -> Option<NotReadOnly> {
    let are = |word, next: &[&str]| is_keyword(first, &[word]) && is_keyword(second, next);
    if is_keyword(second, &["INTO"]) || are("DELETE", &["FROM"]) {
        return Some(NotReadOnly::Writes);
    }
    if LOCKING_CLAUSES.iter().any(|(word, next)| are(word, next)) {
        return Some(NotReadOnly::Locks);
    }
    let (Piece::Word(name), Piece::Symbol("(")) = (first, second) else {
        return None;
    };
    let name = name.trim_matches(['"', '`']).to_ascii_lowercase();
    let acting = ACTING_FUNCTIONS
        .iter()
        .find(|one| name.starts_with(**one) && !LOOK_ALIKES.contains(&&*name))?;
    Some(NotReadOnly::Acts(acting.trim_end_matches('_')))
}

#[cfg(test)]
mod tests {
    use super::Dialect::{MySql, Postgres};
    use super::NotReadOnly::*;
    use super::*;

    #[test]
    fn a_query_is_kept_as_written_up_to_its_semicolon() {
        for (dialect, text, tail) in [
            (
                Postgres,
                "SELECT ';é', substring(a FROM 1 FOR 2) ",
                ";; -- x",
            ),
            (Postgres, "-- why\n(SELECT $$ FOR UPDATE; $$::text)", ""),
            (
                Postgres,
                "WITH a AS (SELECT b ? 'c', d ~ '\\d') TABLE a",
                ";",
            ),
            (
                Postgres,
                "SELECT pg_backup_start_time() FROM get_locks()",
                "",
            ),
            (Postgres, "SHOW work_mem", ";\n"),
            (MySql, "SELECT \"get_lock(\", @@port # it's", ""),
            (MySql, "show global status like 'Up%'", ""),
        ] {
            let passed = ReadOnly::new(&format!("{text}{tail}"), dialect);
            assert_eq!(passed.as_ref().map(ReadOnly::sql), Ok(text));
        }
    }

    #[test]
    fn what_could_do_harm_is_refused() {
        for (dialect, text, why) in [
            (Postgres, "", NoSelect),
            (Postgres, "UPDATE t SET a = 1", NoSelect),
            (Postgres, "SELECT 1; COMMIT", Several),
            (Postgres, "SELECT 1 -- \r; COMMIT", Uncertain),
            (Postgres, "SELECT 1) AS a, (SELECT 2", Uncertain),
            (Postgres, "SELECT 'a\\'; COMMIT --'", Uncertain),
            (Postgres, "WITH d AS (DELETE FROM t) SELECT 1", Writes),
            (Postgres, "SELECT * FROM t FOR NO KEY UPDATE", Locks),
            (
                Postgres,
                "SELECT \"pg_advisory_lock\" (1)",
                Acts("pg_advisory"),
            ),
            (MySql, "SELECT GET_LOCK/**/('a', 0)", Acts("get_lock")),
            (MySql, "SELECT 1 INTO OUTFILE 'a'", Writes),
            (MySql, "SELECT a FROM t LOCK IN SHARE MODE", Locks),
            (MySql, "SELECT /*+ MAX_EXECUTION_TIME(0) */ 1", Hint),
            (MySql, "SHOW TABLE STATUS", NoSelect),
            (
                MySql,
                "SHOW STATUS WHERE Value > (SELECT count(*) FROM t)",
                NoSelect,
            ),
        ] {
            assert_eq!(ReadOnly::new(text, dialect), Err(why), "{text}");
        }
    }
}
