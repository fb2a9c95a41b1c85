//! Findings for a terminal, in the order of a reader's questions: what is wrong, who causes it, what to run.

use std::collections::BTreeSet;

use super::statements_text;
use crate::check::budget_text;
use crate::human::{self, printable, shortened};
use crate::report::tree_text::{self, Palette};
use crate::report::{Finding, Level, Locks, ServerNode, TargetStatus, replication_tree};
use crate::terminal::{FAINT, GREEN, RED, STRONG, WIDTH, YELLOW, wrapped};

const INDENT: &str = "    ";
const PALETTE: Palette = Palette {
    alarm: RED,
    strong: STRONG,
    faint: FAINT,
};

/// The worst target comes first.
pub fn render(mut targets: Vec<TargetStatus>, shows_notes: bool) -> String {
    let is_trouble = |finding: &Finding| finding.level > Level::Info;
    let folds_notes = !shows_notes
        && targets
            .iter()
            .flat_map(|target| &target.findings)
            .any(is_trouble);
    targets.sort_by_key(|target| {
        std::cmp::Reverse(target.findings.first().map(|finding| finding.level))
    });
    let links = Vec::from_iter(targets.iter().flat_map(|target| &target.replication));
    let servers = (!links.is_empty()).then(|| {
        let mut lines = vec![format!("{STRONG}Replication{STRONG:#}")];
        server_lines(&replication_tree(&links), "  ", &mut lines);
        lines
    });
    let blocks = servers
        .into_iter()
        .chain(targets.iter().map(|target| lines(target, folds_notes)));
    Vec::from_iter(blocks.map(|lines| lines.join("\n") + "\n")).join("\n")
}

fn server_lines(nodes: &[ServerNode<'_>], indent: &str, lines: &mut Vec<String>) {
    for (place, node) in (1..).zip(nodes) {
        let (branch, below) = match node.link {
            None => ("", ""),
            Some(_) if place == nodes.len() => ("└─ ", "   "),
            Some(_) => ("├─ ", "│  "),
        };
        let condition = human::optional(node.link, |link| {
            format!("  {FAINT}{}{FAINT:#}", printable(&link.condition()))
        });
        lines.push(format!(
            "{indent}{branch}{}{condition}",
            printable(node.name)
        ));
        server_lines(&node.replicas, &format!("{indent}{below}"), lines);
    }
}

fn lines(target: &TargetStatus, folds_notes: bool) -> Vec<String> {
    let is_folded = |finding: &&Finding| folds_notes && finding.level == Level::Info;
    let (notes, findings): (Vec<&Finding>, Vec<_>) = target.findings.iter().partition(is_folded);
    let mut lines = vec![format!(
        "{STRONG}{}{STRONG:#}  {FAINT}{}{FAINT:#}",
        printable(&target.name),
        printable(&target.description)
    )];
    if target.findings.is_empty() {
        lines.push(format!("  {GREEN}No findings.{GREEN:#}"));
    }
    if !notes.is_empty() {
        lines.push(format!(
            "  {FAINT}{} folded; --notes shows them.{FAINT:#}",
            human::count(notes.len(), "note")
        ));
    }
    for finding in &findings {
        lines.extend(headline(finding, &target.locks));
    }
    let tree = tree_text::lines(&target.locks, PALETTE);
    if !tree.is_empty() {
        lines.extend([
            String::new(),
            format!("  {STRONG}Who blocks whom{STRONG:#}"),
        ]);
        lines.extend(tree.into_iter().map(|line| format!("{INDENT}{line}")));
    }
    let mut given = BTreeSet::new();
    for finding in &findings {
        let actions = Vec::from_iter(finding.actions.iter().filter(|one| given.insert(&one.sql)));
        let is_new_remedy = given.insert(&finding.remedy);
        if is_new_remedy || !actions.is_empty() {
            lines.extend([
                String::new(),
                format!("  {STRONG}What to do about {}{STRONG:#}", finding.kind),
            ]);
        }
        if is_new_remedy {
            lines.extend(wrapped(&finding.remedy, INDENT));
        }
        for action in actions {
            let elsewhere = Some(&action.target).filter(|name| **name != target.name);
            let effect =
                human::optional(elsewhere, |name| format!("On {name}: ")) + &action.explained();
            let comment = wrapped(&effect, &format!("{INDENT}-- "));
            lines.extend(comment.iter().map(|line| format!("{FAINT}{line}{FAINT:#}")));
            let sql = printable(&action.sql);
            lines.push(format!("{INDENT}{STRONG}{sql}{STRONG:#}"));
        }
    }
    // During a pile-up, what to run stays at the bottom of the screen.
    let statements = target
        .top_statements
        .as_ref()
        .filter(|_| target.locks.waits.is_empty());
    lines.extend(statements.into_iter().flat_map(statements_text::ranking));
    lines
}

fn headline(finding: &Finding, locks: &Locks) -> Vec<String> {
    let style = match finding.level {
        Level::Critical => RED,
        Level::Warning => YELLOW,
        Level::Info => FAINT,
    };
    let level = finding.level.to_string().to_uppercase();
    let cause = human::optional(finding.cause.as_ref(), |cause| {
        format!(" ({})", printable(&cause.0))
    });
    let mut lines = vec![
        String::new(),
        format!(
            "  {style}{level}{style:#} {STRONG}{}{cause}{STRONG:#}",
            finding.kind
        ),
    ];
    lines.extend(wrapped(&finding.summary, INDENT));
    if let Some(cause) = &finding.symptom_of {
        lines.push(format!(
            "{INDENT}{FAINT}A symptom of {}{FAINT:#}",
            printable(cause)
        ));
    }
    if let Some(budget) = finding.evidence.read() {
        lines.extend(budget_text::lines(&budget, INDENT));
    }
    if let Some(drift) = finding.evidence.read() {
        lines.extend(statements_text::drift_evidence(drift));
    }
    // The tree shows the statements of those that are in it.
    let culprit = finding
        .culprits
        .first()
        .filter(|culprit| !locks.sessions.contains(culprit));
    if let Some(statement) = culprit.and_then(|culprit| culprit.statement.as_ref()) {
        lines.push(format!(
            "{INDENT}{FAINT}{}{FAINT:#}",
            shortened(&printable(statement), WIDTH)
        ));
    }
    lines
}
