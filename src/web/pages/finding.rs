//! One finding, in the order of a reader's questions: what is wrong, who causes it, what to run.

use maud::{Markup, html};

use super::links::Links;
use super::{evidence, words};
use crate::human;
use crate::report::{Action, Finding, Level, Session};

/// Further ones are behind a fold, so that the first screen holds the answer.
const ACTIONS_IN_VIEW: usize = 3;

/// In full. `source` says where the finding comes from, and leads there.
pub(super) fn card(finding: &Finding, source: Markup, links: &Links) -> Markup {
    html! {
        article.finding data-key=(finding.id) data-tone=(finding.level.to_string()) {
            header {
                (badge(finding.level))
                h2 { (words::title(finding)) }
                span.aside { (source) }
            }
            (body(finding, links))
        }
    }
}

/// As one line that opens.
pub(super) fn folded(finding: &Finding, links: &Links) -> Markup {
    html! {
        details.finding data-key=(finding.id) data-tone=(finding.level.to_string()) {
            summary {
                (badge(finding.level))
                strong { (words::title(finding)) }
                span.gist { (finding.summary) }
            }
            (body(finding, links))
        }
    }
}

pub(super) fn badge(level: Level) -> Markup {
    html! { span.badge data-tone=(level.to_string()) { (level.to_string()) } }
}

fn body(finding: &Finding, links: &Links) -> Markup {
    html! {
        p.summary { (finding.summary) }
        @if let Some(cause) = &finding.symptom_of { p.symptom { "A symptom of " code { (cause) } } }
        div.answers {
            @if let Some((first, others)) = finding.culprits.split_first() {
                section.culprits {
                    h3 { @if finding.kind.is_event() { "Who took part in the latest" } @else { "Who causes it" } }
                    (culprit(first, finding, links))
                    @if !others.is_empty() {
                        details {
                            summary { (human::count(others.len(), "other culprit")) }
                            @for other in others { (culprit(other, finding, links)) }
                        }
                    }
                }
            }
            (evidence::drift(finding))
            section.actions {
                @if finding.actions.is_empty() {
                    h3 { "What to do" }
                    p { (finding.remedy) }
                } @else {
                    h3 { "What to run" @if finding.actions.len() > 1 { span.aside { ", safest first" } } }
                    (actions(&finding.actions, &finding.target))
                    p.aside { (finding.remedy) }
                }
            }
        }
        (evidence::all(finding))
    }
}

fn culprit(session: &Session, finding: &Finding, links: &Links) -> Markup {
    let facts = [
        ("User", &session.user),
        ("Host", &session.host),
        ("Database", &session.database),
    ];
    html! {
        div.culprit data-key=(session.id) {
            p.who {
                strong { (session.who()) } " " (session.name())
                @if session.target != finding.target {
                    " on " a href=(links.target(&session.target)) { (session.target) }
                }
            }
            @if !finding.kind.is_event() { p.condition { (human::capitalized(&session.condition())) } }
            dl.facts {
                @for (name, value) in facts {
                    @if let Some(value) = value { div { dt { (name) } dd { (value) } } }
                }
                @if let Some(via) = &session.via {
                    div { dt { "Through" } dd { a href=(links.target(&via.pooler)) { (via.pooler) } } }
                }
            }
            @match session.statement.as_ref().filter(|_| finding.kind.is_event()) {
                Some(text) => (statement("Ran", text)),
                None => (statements(session)),
            }
        }
    }
}

/// What a session runs or last ran, and what took its lock if that was another statement.
pub(super) fn statements(session: &Session) -> Markup {
    html! {
        @if let Some(text) = session.earlier_lock_statement() { (statement("Took the lock", text)) }
        @if let Some(text) = &session.statement {
            (statement(if session.state.is_running() { "Runs" } else { "Last ran" }, text))
        }
    }
}

pub(super) fn statement(label: &str, text: &str) -> Markup {
    html! { div.statement { span.aside { (label) } code { (text) } } }
}

/// Each with a button that copies it. Those for another target than `target` say so.
pub(super) fn actions(actions: &[Action], target: &str) -> Markup {
    let one = |action: &Action| {
        html! {
            div.action data-key=(action.sql) {
                p {
                    @if action.target != target { strong { "On " (action.target) ": " } }
                    (action.effect)
                }
                @if let Some(risk) = &action.risk { p.risk { strong { "Risk: " } (risk) } }
                div.sql {
                    code { (action.sql) }
                    button.copy type="button" aria-live="polite" { "Copy" }
                }
            }
        }
    };
    html! {
        @for action in actions.iter().take(ACTIONS_IN_VIEW) { (one(action)) }
        @if actions.len() > ACTIONS_IN_VIEW {
            details {
                summary { (human::count(actions.len() - ACTIONS_IN_VIEW, "more statement")) }
                @for action in actions.iter().skip(ACTIONS_IN_VIEW) { (one(action)) }
            }
        }
    }
}
