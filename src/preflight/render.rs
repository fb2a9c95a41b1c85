//! A verdict for a person at a terminal.

use std::collections::BTreeSet;
use std::fmt;

use super::forecast::{Role, Span, WorkKind};
use super::verdict::{LockHolder, Statement, TableWork, TakenLock, Verdict, Waiver};
use crate::human;

const MAX_LOCKS: usize = 12;
const MAX_HOLDERS: usize = 5;

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let database = self
            .database
            .as_ref()
            .map_or(String::new(), |database| format!(", database {database}"));
        writeln!(
            f,
            "{}",
            human::printable(&format!(
                "{} ({} {}{database})",
                self.target, self.flavor, self.version
            ))
        )?;
        entries(f, "assumes", &self.guesses)?;
        for file in self.statements.chunk_by(|a, b| a.file == b.file) {
            if self.has_several_files() {
                writeln!(f, "\n== {}", human::printable(&file[0].file))?;
            }
            file.iter()
                .try_for_each(|statement| write_statement(f, statement))?;
        }
        writeln!(f, "\n{}", human::printable(&self.conclusion()))
    }
}

impl Verdict {
    fn has_several_files(&self) -> bool {
        let file =
            |statement: Option<&Statement>| statement.map(|statement| statement.file.clone());
        file(self.statements.first()) != file(self.statements.last())
    }

    fn conclusion(&self) -> String {
        let rules: BTreeSet<_> = self
            .breaches()
            .map(|(_, violation)| violation.rule)
            .collect();
        let lines_of = |rule| {
            let breaches = self
                .breaches()
                .filter(|(_, violation)| violation.rule == rule);
            let statements: Vec<_> = breaches.map(|(statement, _)| statement).collect();
            if self.has_several_files() {
                let places = statements
                    .iter()
                    .map(|one| format!("{}:{}", one.file, one.line));
                return format!("{rule} ({})", human::list(places, 5));
            }
            format!(
                "{rule} (line{} {})",
                if statements.len() == 1 { "" } else { "s" },
                human::list(statements.iter().map(|one| one.line), 5)
            )
        };
        if !self.safe {
            return format!(
                "Not safe: {}.",
                human::list(rules.into_iter().map(lines_of), usize::MAX)
            );
        }
        let waived = self
            .statements
            .iter()
            .map(|statement| statement.violations.len())
            .sum::<usize>();
        let guesses = self.guesses.len()
            + self
                .statements
                .iter()
                .map(|statement| statement.guesses.len())
                .sum::<usize>();
        let counts = [(waived, "waived violation"), (guesses, "assumption")]
            .into_iter()
            .filter(|(count, _)| *count > 0);
        let caveats: String = counts
            .map(|(count, noun)| format!(", {}", human::count(count, noun)))
            .collect();
        format!(
            "Safe to run now: {}{caveats}.",
            human::count(self.statements.len(), "statement")
        )
    }

    /// The sessions that `--wait` waits for, on one line.
    pub fn awaited(&self) -> String {
        let mut seen = BTreeSet::new();
        let holders = self
            .statements
            .iter()
            .flat_map(|statement| &statement.holders);
        let old = holders.filter(|holder| holder.too_old && seen.insert(&holder.session.id));
        human::printable(&human::list(old.map(who), 3))
    }
}

fn write_statement(f: &mut fmt::Formatter<'_>, statement: &Statement) -> fmt::Result {
    writeln!(
        f,
        "\nline {}: {}",
        statement.line,
        human::printable(&statement.sql)
    )?;
    entries(
        f,
        "locks",
        first(
            statement.locks.iter().map(lock),
            MAX_LOCKS,
            statement.locks.len(),
        ),
    )?;
    entries(f, "work", statement.work.iter().map(work))?;
    if statement.work.is_empty()
        && statement
            .locks
            .iter()
            .any(|lock| lock.blocks_writes && !lock.new)
    {
        entries(f, "work", ["none that grows with a table"])?;
    }
    for holder in statement.holders.iter().take(MAX_HOLDERS) {
        let last = holder
            .session
            .statement
            .iter()
            .map(|sql| format!("  latest statement: {}", human::shortened(sql, 120)));
        let actions = holder
            .actions
            .iter()
            .map(|action| format!("  to end it: {}", action.sql));
        entries(
            f,
            "holder",
            std::iter::once(holding(holder)).chain(last).chain(actions),
        )?;
    }
    if statement.holder_count > MAX_HOLDERS {
        entries(
            f,
            "holder",
            [format!("and {} more", statement.holder_count - MAX_HOLDERS)],
        )?;
    }
    for violation in &statement.violations {
        let waiver = match violation.allowed_by {
            Some(Waiver::Comment) => " (waived by its comment)",
            Some(Waiver::SmallTable) => " (below --small-table)",
            Some(Waiver::Option) | None => "",
        };
        entries(
            f,
            if violation.allowed {
                "allowed"
            } else {
                "NOT SAFE"
            },
            [format!("{}{waiver}: {}", violation.rule, violation.message)],
        )?;
    }
    entries(f, "assumes", &statement.guesses)?;
    entries(f, "note", &statement.notes)?;
    entries(f, "safer", &statement.advice)
}

fn first(
    items: impl Iterator<Item = String>,
    max: usize,
    total: usize,
) -> impl Iterator<Item = String> {
    items
        .take(max)
        .chain((total > max).then(|| format!("and {} more", total - max)))
}

fn entries(
    f: &mut fmt::Formatter<'_>,
    mut label: &str,
    lines: impl IntoIterator<Item = impl AsRef<str>>,
) -> fmt::Result {
    lines.into_iter().try_for_each(|line| {
        writeln!(
            f,
            "  {:<9} {}",
            std::mem::take(&mut label),
            human::printable(line.as_ref())
        )
    })
}

fn lock(lock: &TakenLock) -> String {
    let role = match lock.role {
        Role::Target | Role::Unwritten | Role::Source => "",
        Role::ForeignKeyParent => " (foreign-key parent)",
        Role::ForeignKeyChild => " (foreign-key child)",
        Role::Partition => " (partition)",
        Role::PartitionParent => " (parent table)",
        Role::Index => " (index)",
        Role::Dependent => " (reached by CASCADE)",
    };
    let effect = match (lock.new, lock.blocks_reads, lock.blocks_writes) {
        (true, ..) => "new in this migration, so harmless",
        (_, true, _) => "stops reads and writes",
        (_, _, true) => "stops writes",
        _ => "lets reads and writes through",
    };
    let span = match lock.held {
        _ if lock.new => "",
        Span::Briefly => ", briefly",
        Span::Statement => "",
        Span::Transaction => " until released",
    };
    format!("{} on {}{role}: {effect}{span}", lock.mode, lock.table)
}

pub(super) fn work_verb(kind: WorkKind) -> &'static str {
    match kind {
        WorkKind::Scan => "scans",
        WorkKind::BuildIndex => "builds an index on",
        WorkKind::Rewrite => "rewrites",
        WorkKind::Copy => "copies",
    }
}

fn work(work: &TableWork) -> String {
    let size = work.bytes.map_or("size unknown".to_owned(), bytes);
    let rows = work.rows.map_or(String::new(), |rows| {
        format!(", about {}", human::count(rows, "row"))
    });
    format!("{} {} ({size}{rows})", work_verb(work.kind), work.table)
}

fn bytes(count: u64) -> String {
    let units = [("TiB", 40), ("GiB", 30), ("MiB", 20)];
    match units.into_iter().find(|(_, shift)| count >> shift > 0) {
        Some((unit, shift)) => format!("{:.1} {unit}", count as f64 / (1_u64 << shift) as f64),
        None => format!("{} KiB", count.div_ceil(1024)),
    }
}

fn who(holder: &LockHolder) -> String {
    holder.session.introduced()
}

fn holding(holder: &LockHolder) -> String {
    let verb = if holder.granted { "holds" } else { "waits for" };
    let lock = match (&holder.mode, &holder.object) {
        (Some(mode), Some(table)) => format!("{} {verb} {mode} on {table}", who(holder)),
        (None, Some(lock)) => format!("{} holds or awaits the {lock}", who(holder)),
        (_, None) => format!("{} may hold these tables", who(holder)),
    };
    match holder.age_seconds {
        Some(age) => format!("{lock}; its transaction is {} old", human::duration(age)),
        None => format!("{lock}, since an unknown time"),
    }
}
