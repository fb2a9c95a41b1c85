//! `blind_spot`: what cannot be seen and what fixes it. One cause is one finding, however much it hides.

use std::collections::BTreeMap;

use crate::diagnosis::replication::aurora_readers;
use crate::diagnosis::{Context, Output, diagnosis};
use crate::human;
use crate::report::{Evidence, Finding, Kind, Level};
use crate::sample::{Collector, Gap};

diagnosis! {
    kind: BlindSpot,
    collectors: [],
    labels: ObjectAndApplication,
    prevention: "Put the grants and options into whatever sets up new servers, and run dbtriage check on each.",
    detector: observe,
}

fn observe(context: &Context<'_>, out: &mut Output) {
    out.findings.extend(aurora_readers::blind_spot(context));
    let mut by_gap: BTreeMap<&Gap, Vec<Collector>> = BTreeMap::new();
    for (collector, gap) in context.sample.coverage.iter() {
        if let Some(gap) = gap {
            by_gap.entry(gap).or_default().push(collector);
        }
    }
    for (gap, collectors) in by_gap {
        out.findings.extend(finding(context, gap, &collectors));
    }
}

#[derive(serde::Serialize)]
struct GapEvidence<'a> {
    collectors: &'a [Collector],
    reason: &'a str,
}

fn finding(context: &Context<'_>, gap: &Gap, collectors: &[Collector]) -> Option<Finding> {
    let first: &str = collectors.first()?.into();
    let level = if Collector::ESSENTIAL
        .iter()
        .any(|one| collectors.contains(one))
    {
        Level::Warning
    } else {
        Level::Info
    };
    let hidden = human::list(collectors.iter().map(|collector| collector.subject()), 4);
    let (remedy, actions) = context.advisor().close_gap(gap);
    Some(Finding {
        summary: format!("Cannot see {hidden}: {}.", gap.reason.trim_end_matches('.')),
        object: Some(first.to_owned()),
        evidence: Evidence::of(GapEvidence {
            collectors,
            reason: &gap.reason,
        }),
        remedy,
        actions,
        ..context.finding(Kind::BlindSpot, level, first)
    })
}
