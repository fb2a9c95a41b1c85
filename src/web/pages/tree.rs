//! The blocking tree. It is a nested list that the style sheet draws, so it wraps on a phone and reads aloud in order.

use maud::{Markup, html};

use super::finding;
use crate::human;
use crate::report::{Awaited, Branch, Locks, Session, blocking_tree};

const MAX_TOPS: usize = 10;
const MAX_MEMBERS: usize = 50;

pub(super) fn picture(locks: &Locks) -> Markup {
    let tops = blocking_tree(locks);
    html! {
        @if !tops.is_empty() {
            ul.tree { @for top in tops.iter().take(MAX_TOPS) { (branch(top)) } }
        } @else if locks.complete {
            p.empty { "No session waits for a lock." }
        }
        @if tops.len() > MAX_TOPS {
            p.aside { "And " (human::count(tops.len() - MAX_TOPS, "smaller tree")) "." }
        }
        @if !locks.complete { p.notice { "Not all locks can be seen, so waits may be missing." } }
    }
}

fn branch(branch: &Branch<'_>) -> Markup {
    let Some(first) = branch.sessions.first() else {
        return Markup::default();
    };
    let is_crowd = branch.sessions.len() > 1;
    // A crowd stays the same crowd as its members come and go.
    let key = match branch.awaited.filter(|_| is_crowd) {
        Some(awaited) => awaited.object,
        None => &first.id,
    };
    let is_one_statement = (branch.sessions.iter()).all(|one| one.statement == first.statement);
    html! {
        li data-key=(key) data-layer=[branch.awaited.map(|awaited| awaited.layer.to_string())] {
            div.node.root[branch.awaited.is_none()].crowd[is_crowd] {
                p.who {
                    @if branch.awaited.is_none() { span.badge data-tone="critical" { "root" } " " }
                    @if let Some(stale) = first.staleness() { span.badge data-tone="info" { (stale) } " " }
                    @if branch.is_in_cycle { span.badge data-tone="critical" { "cycle" } " " }
                    strong { (human::list(branch.clients(), 3)) } " "
                    @if is_crowd { strong.count { (branch.sessions.len()) " sessions" } } @else { (first.name()) }
                    @if !branch.branches.is_empty() {
                        span.aside { " · " (stuck_behind(branch)) " behind it" }
                    }
                }
                @if let Some(awaited) = branch.awaited {
                    (wait(branch, awaited))
                } @else {
                    p.condition { @if is_crowd { "The first is " (first.condition()) } @else { (human::capitalized(&first.condition())) } }
                }
                @if is_one_statement {
                    (finding::statements(first))
                } @else if let Some(text) = &first.statement {
                    (finding::statement("For one", text))
                }
                @if branch.holder_is_unseen { p.aside { "The holder cannot be seen." } }
                @if branch.waiters_not_shown > 0 {
                    p.aside { "Also blocks " (human::count(branch.waiters_not_shown, "session")) " not drawn here." }
                }
                @if is_crowd { (members(&branch.sessions)) }
            }
            @if !branch.branches.is_empty() {
                ul { @for child in &branch.branches { (self::branch(child)) } }
            }
        }
    }
}

fn stuck_behind(branch: &Branch<'_>) -> usize {
    let with_their_own = |child: &Branch<'_>| child.sessions.len() + stuck_behind(child);
    branch.branches.iter().map(with_their_own).sum()
}

fn wait(branch: &Branch<'_>, awaited: Awaited<'_>) -> Markup {
    let (sessions, longest) = (&branch.sessions, branch.longest_wait_seconds());
    html! {
        p.wait {
            @if sessions.len() > 1 { "Wait " @if longest.is_some() { "up to " } } @else { "Waits " }
            @if let Some(seconds) = longest { (human::duration(seconds)) " " }
            "for " span.lock { (awaited.layer.lock_on(awaited.object)) }
            @if let Some(mode) = awaited.mode { " " span.aside { "(" (mode) ")" } }
            @if awaited.inferred { " " span.badge data-tone="info" { "inferred" } }
        }
    }
}

fn members(sessions: &[&Session]) -> Markup {
    html! {
        details {
            summary { "List them" }
            ul.members {
                @for session in sessions.iter().take(MAX_MEMBERS) { li { (session.introduced()) } }
                @if sessions.len() > MAX_MEMBERS { li { "and " (sessions.len() - MAX_MEMBERS) " more" } }
            }
        }
    }
}
