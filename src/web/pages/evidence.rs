//! A finding's evidence.

use maud::{Markup, html};
use serde_json::Value;

use super::chart::{Chart, Line};
use super::{finding, statements, words};
use crate::diagnosis::statements::query_drift::DriftEvidence;
use crate::report::Finding;

/// The statement of a `query_drift` finding, with its trend and plan. Nothing for another kind.
pub(super) fn drift(finding: &Finding) -> Markup {
    let Some(drift) = finding.evidence.read::<DriftEvidence>() else {
        return Markup::default();
    };
    let costs = drift
        .trend
        .iter()
        .map(|cost| (cost.at, Some(cost.work_per_call)));
    let chart = Chart {
        limit: Some(("baseline", drift.baseline.work_per_call)),
        ..Chart::new(
            statements::work_heading(drift.work_unit),
            vec![Line::plain(costs.collect())],
        )
    };
    html! {
        section.drift {
            h3 { "Which statement" }
            @if let Some(text) = &drift.statement { (finding::statement("Runs", text)) }
            (chart)
            (statements::plan(drift.plan.as_deref(), drift.no_plan.as_deref()))
        }
    }
}

pub(super) fn all(finding: &Finding) -> Markup {
    html! {
        details.evidence {
            summary {
                "Evidence"
                @if let Some(cause) = &finding.cause { " (cause: " (cause.0.replace('_', " ")) ")" }
            }
            (value(finding.evidence.as_json()))
        }
    }
}

fn value(json: &Value) -> Markup {
    let says_something =
        |json: &Value| !json.is_null() && json.as_array().is_none_or(|items| !items.is_empty());
    html! {
        @match json {
            Value::Object(fields) => {
                dl {
                    @for (name, field) in fields.iter().filter(|(_, field)| says_something(field)) {
                        dt { (words::name(name)) }
                        dd { (value(field)) }
                    }
                }
            }
            Value::Array(items) => { ul { @for item in items { li { (value(item)) } } } }
            Value::String(text) => { (text) }
            Value::Number(number) => { (number.to_string()) }
            Value::Bool(true) => { "yes" }
            Value::Bool(false) => { "no" }
            Value::Null => { "none" }
        }
    }
}
