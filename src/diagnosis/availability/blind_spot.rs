//! `blind_spot`: what cannot be seen and what fixes it. One cause is one finding, however much it hides.

use std::collections::BTreeMap;

use serde_json::json;

use crate::diagnosis::{Context, Output};
use crate::human;
use crate::report::{Finding, Kind, Level};
use crate::sample::{Collector, Gap};

pub fn observe(context: &Context<'_>, out: &mut Output<'_>) {
    let mut by_gap: BTreeMap<&Gap, Vec<Collector>> = BTreeMap::new();
    for (collector, gap) in context.sample.coverage.iter() {
        if let Some(gap) = gap {
            by_gap.entry(gap).or_default().push(collector);
        }
    }
    out.findings.extend(
        by_gap
            .into_iter()
            .filter_map(|(gap, collectors)| finding(context, gap, &collectors)),
    );
}

fn finding(context: &Context<'_>, gap: &Gap, collectors: &[Collector]) -> Option<Finding> {
    let first: &str = collectors.first()?.into();
    let level = if collectors.iter().any(|collector| collector.is_essential()) {
        Level::Warning
    } else {
        Level::Info
    };
    let hidden = human::list(collectors.iter().map(|collector| collector.subject()), 4);
    Some(Finding {
        summary: format!("Cannot see {hidden}: {}.", gap.reason.trim_end_matches('.')),
        object: Some(first.to_owned()),
        evidence: json!({ "collectors": collectors, "reason": gap.reason }),
        remedy: gap.remedy.clone(),
        actions: gap
            .fixes
            .iter()
            .map(|fix| {
                context.advisor().action(
                    fix.to_string(),
                    "Run by an administrator, this lets dbtriage see it.",
                )
            })
            .collect(),
        ..context.finding(Kind::BlindSpot, level, first)
    })
}
