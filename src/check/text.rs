//! Checklists for a terminal: one line a check, and under each gap what fixes it.

use std::collections::BTreeSet;

use crate::terminal::{FAINT, GREEN, RED, STRONG, YELLOW, wrapped};

use super::{Check, Checklist, Status, Subject, budget_text};
use crate::human::printable;

const INDENT: &str = "      ";

pub fn render(checklists: &[Checklist], has_passed: bool) -> String {
    let mut lines = Vec::new();
    for checklist in checklists {
        lines.push(format!(
            "{STRONG}{}{STRONG:#}",
            printable(&checklist.target)
        ));
        let mut given = BTreeSet::new();
        for check in &checklist.checks {
            lines.push(headline(check));
            let budget = checklist
                .budget
                .iter()
                .filter(|_| check.subject == Subject::Budget);
            lines.extend(budget.flat_map(|budget| budget_text::lines(budget, INDENT)));
            lines.extend(fixing(check, &checklist.target, &mut given));
        }
        lines.push(String::new());
    }
    let (style, verdict) = if has_passed {
        (GREEN, "Passed.")
    } else {
        (RED, "Not passed.")
    };
    lines.push(format!("{style}{verdict}{style:#}\n"));
    lines.join("\n")
}

fn headline(check: &Check) -> String {
    let style = match check.status {
        Status::Ok => GREEN,
        Status::Info => FAINT,
        Status::Warning => YELLOW,
        Status::Failed => RED,
    };
    let status: &str = check.status.into();
    let subject = <&str>::from(check.subject).replace('_', " ");
    format!(
        "  {style}{status:<8}{style:#} {subject:<12} {}",
        printable(&check.summary)
    )
}

/// All but the statements are SQL comments, so the block can be pasted into a client as it is.
fn fixing<'a>(check: &'a Check, target: &str, given: &mut BTreeSet<&'a str>) -> Vec<String> {
    let comment = |text: &str| {
        let lines = wrapped(text, &format!("{INDENT}-- ")).into_iter();
        lines.map(|line| format!("{FAINT}{line}{FAINT:#}"))
    };
    let mut lines: Vec<String> = check
        .remedy
        .iter()
        .flat_map(|remedy| comment(remedy))
        .collect();
    for option in &check.start_options {
        lines.push(format!(
            "{INDENT}-- Server option: {STRONG}{}{STRONG:#}",
            printable(option)
        ));
    }
    for action in &check.actions {
        // Two gaps may share a grant, but each change of a setting needs a reload after it.
        if !given.insert(&action.sql) && !action.sql.starts_with("SELECT") {
            continue;
        }
        if action.target != target {
            lines.extend(comment(&format!(
                "On {}: {}",
                action.target,
                action.explained()
            )));
        } else if matches!(check.subject, Subject::SafetyNets | Subject::Budget) {
            lines.extend(comment(&action.explained()));
        }
        lines.push(format!(
            "{INDENT}{STRONG}{}{STRONG:#}",
            printable(&action.sql)
        ));
    }
    lines
}
