//! The blocking tree, drawn in text.

use std::collections::BTreeSet;

use anstyle::Style;

use super::{Branch, Locks, Session, blocking_tree};
use crate::human::{self, printable, shortened};

const MAX_TOPS: usize = 10;
const STATEMENT_WIDTH: usize = 90;

/// The default is plain text.
#[derive(Clone, Copy, Default)]
pub struct Palette {
    pub alarm: Style,
    pub strong: Style,
    pub faint: Style,
}

pub fn lines(locks: &Locks, palette: Palette) -> Vec<String> {
    let tops = blocking_tree(locks);
    let mut lines = Vec::new();
    for top in tops.iter().take(MAX_TOPS) {
        draw(top, palette, "", "", &mut lines);
    }
    if tops.len() > MAX_TOPS {
        lines.push(format!(
            "and {}",
            human::count(tops.len() - MAX_TOPS, "smaller tree")
        ));
    }
    lines
}

fn draw(
    branch: &Branch<'_>,
    palette: Palette,
    first_prefix: &str,
    prefix: &str,
    lines: &mut Vec<String>,
) {
    let Palette {
        alarm,
        strong,
        faint,
    } = palette;
    let Some(first) = branch.sessions.first() else {
        return;
    };
    let mark = match branch.awaited {
        None => "ROOT ",
        Some(_) if branch.is_in_cycle => "CYCLE ",
        Some(_) => "",
    };
    lines.push(format!(
        "{first_prefix}{alarm}{mark}{alarm:#}{strong}{}{strong:#}: {}",
        printable(&who(branch, first)),
        printable(&doing(branch, first))
    ));
    let stem = if branch.branches.is_empty() {
        "    "
    } else {
        "│   "
    };
    lines.extend(notes(branch, first).into_iter().map(|note| {
        format!(
            "{prefix}{stem}{faint}{}{faint:#}",
            shortened(&printable(&note), STATEMENT_WIDTH)
        )
    }));
    for (position, child) in (1..).zip(&branch.branches) {
        let (fork, rail) = if position == branch.branches.len() {
            ("└─ ", "   ")
        } else {
            ("├─ ", "│  ")
        };
        draw(
            child,
            palette,
            &format!("{prefix}{fork}"),
            &format!("{prefix}{rail}"),
            lines,
        );
    }
}

fn who(branch: &Branch<'_>, first: &Session) -> String {
    match branch.sessions.len() {
        1 => format!("{} {}", first.id, first.who()),
        crowd => format!("{crowd} sessions of {}", human::list(branch.clients(), 2)),
    }
}

fn doing(branch: &Branch<'_>, first: &Session) -> String {
    let is_crowd = branch.sessions.len() > 1;
    let Some(awaited) = branch.awaited else {
        return if is_crowd {
            format!("the oldest {}", first.condition())
        } else {
            first.condition()
        };
    };

    format!(
        "{} {} for {}{}{}",
        if is_crowd { "wait up to" } else { "waits" },
        human::duration(branch.longest_wait_seconds().unwrap_or(0.0)),
        awaited.layer.lock_on(awaited.object),
        human::optional(awaited.mode, |mode| format!(" ({mode})")),
        if awaited.inferred { " [inferred]" } else { "" },
    )
}

fn notes(branch: &Branch<'_>, first: &Session) -> Vec<String> {
    let statements = BTreeSet::from_iter(branch.sessions.iter().map(|one| &one.statement));
    let label = match statements.len() {
        1 if first.state.is_running() => "",
        1 => "last ran: ",
        _ => "for one: ",
    };
    let is_crowd_of_roots = branch.awaited.is_none() && branch.sessions.len() > 1;

    [
        is_crowd_of_roots.then(|| {
            format!(
                "ids: {}",
                human::list(branch.sessions.iter().map(|session| &session.id), 10)
            )
        }),
        first.staleness(),
        first.route().filter(|_| branch.sessions.len() == 1),
        first
            .earlier_lock_statement()
            .map(|text| format!("took the lock: {text}")),
        first
            .statement
            .as_ref()
            .map(|text| format!("{label}{text}")),
        branch
            .holder_is_unseen
            .then(|| "the holder cannot be seen".to_owned()),
        (branch.waiters_not_shown > 0).then(|| {
            format!(
                "also blocks {} not drawn here",
                human::count(branch.waiters_not_shown, "session")
            )
        }),
    ]
    .into_iter()
    .flatten()
    .collect()
}
