//! Reads the LATEST DETECTED DEADLOCK section of `SHOW ENGINE INNODB STATUS`.
//!
//! The server prints statements unescaped and cuts them anywhere, so a literal can imitate any line
//! of the report, and quotes do not show where a statement ends. A statement is therefore taken to
//! end only at a lock that bears its own transaction's id. Where that still leaves two readings,
//! parsing stops and keeps what came before.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::net::IpAddr;

use crate::sample::deadlock_report::{
    DeadlockReport, Party, RecordAddress, ReportedLock, ReportedMode, ReportedScope,
};
use crate::sql_text::{Dialect, StatementText};

const DEADLOCK_TITLE: &str = "LATEST DETECTED DEADLOCK";
const EARLIER_TITLE: &str = "LATEST FOREIGN KEY ERROR";
const LATER_TITLE: &str = "TRANSACTIONS";

/// The slot of the pseudo-record that ends each page. A lock on it covers only the gap before it.
const SUPREMUM_SLOT: u64 = 1;

/// Takes the whole status text or the section alone. A report that is cut gives what it has.
pub fn parse(innodb_status: &str) -> Option<DeadlockReport> {
    let lines: Vec<&str> = innodb_status.lines().collect();
    let section = section(&lines)?;
    let first_party = section.iter().position(|line| heading(line).is_some())?;
    let (timestamp, mut rest) = section.split_at(first_party);

    let mut reader = Reader::default();
    timestamp.hash(&mut reader.fingerprint);
    while let Some(after) = reader.read_party(rest) {
        rest = after;
    }
    if let Some(Heading::Victim(number)) = rest.first().and_then(|line| heading(line))
        && let Some(victim) = number
            .checked_sub(1)
            .and_then(|i| reader.parties.get_mut(i))
    {
        victim.rolled_back = true;
    }
    reader.finish()
}

/// The lines from below the section's title to the end of the text.
fn section<'a>(lines: &'a [&'a str]) -> Option<&'a [&'a str]> {
    let find = |title| lines.iter().position(|line| *line == title);
    let count = |title| lines.iter().filter(|line| **line == title).count();
    let start = find(DEADLOCK_TITLE)?;
    // The sections on either side quote statements too, and those can hold this title.
    let end = find(LATER_TITLE).unwrap_or(lines.len());
    let body = lines.get(start..end)?;
    if find(EARLIER_TITLE).is_some_and(|earlier| earlier < start) {
        let last_line = body
            .iter()
            .rfind(|line| !line.trim_matches('-').is_empty())?;
        let ends_with_victim = matches!(heading(last_line), Some(Heading::Victim(_)));
        if !ends_with_victim || count(DEADLOCK_TITLE) > 1 || count(LATER_TITLE) > 1 {
            return None;
        }
    }
    lines.get(start + 1..)
}

#[derive(Default)]
struct Reader {
    fingerprint: DefaultHasher,
    parties: Vec<Party>,
    /// In step with `parties`.
    transaction_ids: Vec<u64>,
    /// MariaDB lists a lock under the party that it blocks, so owners are matched at the end.
    granted: Vec<LockLine>,
}

impl Reader {
    /// Reads the party at the start of `lines`, and returns what follows it if that is certain.
    fn read_party<'a>(&mut self, lines: &'a [&'a str]) -> Option<&'a [&'a str]> {
        let [title, summary, rest @ ..] = lines else {
            return None;
        };
        if heading(title)? != Heading::Transaction {
            return None;
        }
        let id = transaction_id(summary)?;
        summary.hash(&mut self.fingerprint);
        let mut party = Party {
            active_seconds: number_after(summary, ", ACTIVE "),
            ..Party::default()
        };
        let rest = self.read_header(&mut party, rest);
        let after = start_of_locks(rest, id).map(|start| {
            let (statement, locks) = rest.split_at(start);
            party.statement = statement_text(statement);
            self.read_locks(&mut party, id, locks)
        });
        self.parties.push(party);
        self.transaction_ids.push(id);
        after
    }

    fn read_header<'a>(&mut self, party: &mut Party, mut lines: &'a [&'a str]) -> &'a [&'a str] {
        while let [line, rest @ ..] = lines {
            if line.starts_with("MySQL thread id ") || line.starts_with("MariaDB thread id ") {
                // Its query id tells apart two deadlocks of one transaction in one second.
                line.hash(&mut self.fingerprint);
                party.connection_id = number_after(line, " thread id ");
                (party.host, party.user) = client(line).unzip();
                return rest;
            } else if line.contains(" lock struct(s), ") {
                party.rows_changed = number_after(line, "undo log entries ").unwrap_or(0);
            } else if !line.starts_with("mysql tables in use ") {
                break;
            }
            lines = rest;
        }
        lines
    }

    fn read_locks<'a>(
        &mut self,
        party: &mut Party,
        id: u64,
        lines: &'a [&'a str],
    ) -> &'a [&'a str] {
        let end = lines.iter().position(|line| ends_locks(line));
        let (block, rest) = lines.split_at(end.unwrap_or(lines.len()));

        let mut locks: Vec<LockLine> = Vec::new();
        for line in block {
            if let Some(lock) = LockLine::parse(line) {
                locks.push(lock);
            } else if let Some(slot) = line.strip_prefix("Record lock, heap no ").and_then(number)
                && let Some(lock) = locks.last_mut()
            {
                lock.add_record(slot);
            }
        }
        for line in locks {
            // MySQL 8 also lists under HOLDS a request that is merely ahead in the queue.
            if !line.waiting {
                self.granted.push(line);
            } else if line.transaction_id == id {
                party.waits_for = Some(line.into_lock());
            }
        }
        rest
    }

    fn finish(mut self) -> Option<DeadlockReport> {
        for line in self.granted {
            let owner = self
                .transaction_ids
                .iter()
                .position(|id| *id == line.transaction_id);
            let lock = line.into_lock();
            // A real one blocks somebody. Any other is the tail of a statement.
            let is_contended = self
                .parties
                .iter()
                .filter_map(|party| party.waits_for.as_ref())
                .any(|wanted| wanted.table == lock.table && wanted.index == lock.index);
            if let Some(party) = owner.and_then(|i| self.parties.get_mut(i))
                && is_contended
                && !party.holds.contains(&lock)
            {
                party.holds.push(lock);
            }
        }
        (!self.parties.is_empty()).then(|| DeadlockReport {
            fingerprint: self.fingerprint.finish(),
            parties: self.parties,
        })
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Heading {
    Transaction,
    Holds,
    WaitsFor,
    /// With the party's number, from 1.
    Victim(usize),
}

fn heading(line: &str) -> Option<Heading> {
    let title = line.strip_prefix("*** ")?;
    if let Some(victim) = title.strip_prefix("WE ROLL BACK TRANSACTION (") {
        return victim.strip_suffix(')')?.parse().ok().map(Heading::Victim);
    }
    match title.trim_start_matches(|c: char| c.is_ascii_digit() || "() ".contains(c)) {
        "TRANSACTION:" => Some(Heading::Transaction),
        "HOLDS THE LOCK(S):" => Some(Heading::Holds),
        "WAITING FOR THIS LOCK TO BE GRANTED:" => Some(Heading::WaitsFor),
        _ => None,
    }
}

fn ends_locks(line: &str) -> bool {
    line.starts_with("---")
        || matches!(
            heading(line),
            Some(Heading::Transaction | Heading::Victim(_))
        )
}

/// Where the transaction's own locks begin. A second such place anywhere means that one is forged.
fn start_of_locks(lines: &[&str], id: u64) -> Option<usize> {
    let places = |wanted: Heading| -> Vec<usize> {
        let is_own = |line| LockLine::parse(line).is_some_and(|lock| lock.transaction_id == id);
        (0..)
            .zip(lines.iter().zip(lines.iter().skip(1)))
            .filter(|(_, (title, lock))| heading(title) == Some(wanted) && is_own(lock))
            .map(|(at, _)| at)
            .collect()
    };
    match (&places(Heading::Holds)[..], &places(Heading::WaitsFor)[..]) {
        ([], [waits]) => Some(*waits),
        ([holds], [waits]) if holds < waits => {
            // On a server that prints no HOLDS here, a statement could open one and go on.
            let between = lines.get(holds + 1..*waits)?;
            (!between.iter().any(|line| ends_locks(line))).then_some(*holds)
        }
        _ => None,
    }
}

/// Stops at anything that looks like a part of a report, so that damage cannot let a row through.
fn statement_text(lines: &[&str]) -> Option<StatementText> {
    let is_report_line = |line: &str| {
        ["*** ", "RECORD LOCKS ", "TABLE LOCK ", "Record lock, "]
            .iter()
            .any(|start| line.starts_with(start))
            || line.contains("; hex ")
            || line.contains("; asc ")
    };
    let own: Vec<&str> = lines
        .iter()
        .copied()
        .take_while(|line| !is_report_line(line))
        .collect();
    let text = own.join("\n");
    let text = text.trim();
    (!text.is_empty()).then(|| StatementText::new(text, Dialect::MySql))
}

fn transaction_id(summary: &str) -> Option<u64> {
    let id = summary.strip_prefix("TRANSACTION ")?;
    // MariaDB shows an address for one that has written nothing, and 0 beside its locks.
    if id.starts_with("(0x") {
        Some(0)
    } else {
        number(id)
    }
}

/// Host and user from `query id N [host] [address] user state`. The server's own threads have neither.
fn client(thread_line: &str) -> Option<(String, String)> {
    let (_, tail) = thread_line.split_once(", query id ")?;
    let is_address = |word: &str| word.parse::<IpAddr>().is_ok();
    let (host, user) = match tail.split(' ').collect::<Vec<_>>()[..] {
        [_, host, address, user, ..] if is_address(address) => (host, user),
        [_, host, user, ..] if host == "localhost" || is_address(host) => (host, user),
        _ => return None,
    };
    Some((host.to_owned(), user.to_owned()))
}

/// A `RECORD LOCKS` or `TABLE LOCK` line.
struct LockLine {
    transaction_id: u64,
    waiting: bool,
    space_and_page: Option<(u64, u64)>,
    lock: ReportedLock,
}

impl LockLine {
    fn parse(line: &str) -> Option<Self> {
        let (target, request) = line.rsplit_once(" trx id ")?;
        let (space_and_page, index, table) = match target.strip_prefix("TABLE LOCK table ") {
            Some(table) => (None, None, table),
            None => {
                let place = target.strip_prefix("RECORD LOCKS space id ")?;
                let (index, table) = place.split_once(" index ")?.1.split_once(" of table ")?;
                let space_and_page = (number(place)?, number_after(place, " page no ")?);
                (Some(space_and_page), Some(unquoted(index)), table)
            }
        };
        // It is "lock_mode X" but "lock mode S".
        let mode = match request.split_once("mode ")?.1.split(' ').next()? {
            "S" => ReportedMode::Shared,
            "X" => ReportedMode::Exclusive,
            "IS" => ReportedMode::IntentionShared,
            "IX" => ReportedMode::IntentionExclusive,
            "AUTO-INC" => ReportedMode::AutoIncrement,
            _ => return None,
        };
        let scope = match request {
            _ if index.is_none() => ReportedScope::Table,
            words if words.contains("insert intention") => ReportedScope::InsertIntention,
            words if words.contains("but not gap") => ReportedScope::Record,
            words if words.contains("locks gap") => ReportedScope::Gap,
            _ => ReportedScope::NextKey,
        };
        let (table, _partition) = table.split_once(" /* ").unwrap_or((table, ""));
        Some(Self {
            transaction_id: number(request)?,
            waiting: request.ends_with(" waiting"),
            space_and_page,
            lock: ReportedLock {
                table: unquoted(table),
                index,
                mode,
                scope,
                records: Vec::new(),
            },
        })
    }

    fn add_record(&mut self, slot: u64) {
        if let Some((space, page)) = self.space_and_page {
            self.lock.records.push(RecordAddress { space, page, slot });
        }
    }

    fn into_lock(mut self) -> ReportedLock {
        let only_supremum = matches!(self.lock.records[..], [only] if only.slot == SUPREMUM_SLOT);
        if self.lock.scope == ReportedScope::NextKey && only_supremum {
            self.lock.scope = ReportedScope::Gap;
        }
        self.lock
    }
}

/// The quotes follow the `sql_mode` of the session that met the deadlock.
fn unquoted(name: &str) -> String {
    for quote in ["`", "\""] {
        if let Some(inner) = name.strip_prefix(quote).and_then(|n| n.strip_suffix(quote)) {
            return inner
                .replacen(&format!("{quote}.{quote}"), ".", 1)
                .replace(&quote.repeat(2), quote);
        }
    }
    name.to_owned()
}

/// The number that `text` starts with.
fn number(text: &str) -> Option<u64> {
    text.split(|c: char| !c.is_ascii_digit())
        .next()?
        .parse()
        .ok()
}

fn number_after(text: &str, label: &str) -> Option<u64> {
    number(text.split_once(label)?.1)
}
