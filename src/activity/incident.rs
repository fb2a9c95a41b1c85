//! What was running during a span, for an incident's page and its post-mortem.

use std::time::{Duration, SystemTime};

use super::{Activity, Dimension, Group, Request};
use crate::human;
use crate::incident::markdown::{table, text};
use crate::quote;

const MAX_ROWS: usize = 5;
const GIST_CHARACTERS: usize = 200;
/// What led up to an incident came before its finding opened.
const LEAD_UP: Duration = Duration::from_secs(30);

pub struct WhatRan {
    target: String,
    /// Of the span, by statement.
    pub request: Request,
    /// By statement, by application and by wait. An error says why the history cannot be read.
    pub answers: Result<Vec<Activity>, String>,
}

impl WhatRan {
    /// `ask` is the way to the target's history: the daemon's own, the file, or the API.
    pub async fn during<Answer: Future<Output = Result<Activity, E>>, E: ToString>(
        target: &str,
        (opened, ended): (SystemTime, SystemTime),
        ask: impl Fn(Request) -> Answer,
    ) -> Self {
        let since = opened.checked_sub(LEAD_UP).unwrap_or(opened);
        let request = Request::default().between(since, ended);
        let answers = async {
            let mut answers = Vec::new();
            for by in [
                Dimension::Statement,
                Dimension::Application,
                Dimension::Wait,
            ] {
                answers.push(
                    ask(request.clone().grouped_by(by))
                        .await
                        .map_err(|error| error.to_string())?,
                );
            }
            Ok(answers)
        };
        Self {
            target: target.to_owned(),
            answers: answers.await,
            request,
        }
    }

    pub fn largest(answer: &Activity) -> &[Group] {
        &answer.groups[..answer.groups.len().min(MAX_ROWS)]
    }

    /// The load in a sentence, or why it is not known.
    pub fn gist(&self) -> String {
        let first = self.answers.as_ref().map(|answers| answers.first());
        match first.map(|first| first.and_then(|one| Some((one, one.mean_active_sessions?)))) {
            Err(why) => format!("The history cannot be read: {why}"),
            Ok(None) => "The history holds nothing of this span.".to_owned(),
            Ok(Some((answer, mean))) => format!(
                "From {} before it opened until it was last seen, a mean of {mean:.1} sessions worked or waited. {}",
                human::duration(LEAD_UP.as_secs_f64()),
                answer.coverage(),
            ),
        }
    }

    /// A section to put at the end of a post-mortem. `daemon_url` is empty where it is not known.
    pub fn markdown(&self, daemon_url: &str) -> String {
        let mut blocks = vec!["## What was running".to_owned(), text(&self.gist())];
        for answer in self
            .answers
            .iter()
            .flatten()
            .filter(|answer| !answer.groups.is_empty())
        {
            let rows = Self::largest(answer).iter().map(|group| {
                let label = human::shortened(group.label(), GIST_CHARACTERS);
                [
                    label,
                    answer.share(group),
                    format!("{:.2}", group.mean_active_sessions),
                ]
            });
            blocks.push(table(
                [
                    &human::capitalized(answer.by.into()),
                    "Share",
                    "Mean sessions",
                ],
                rows,
            ));
        }
        let (name, query) = (
            quote::path_segment(&self.target),
            self.request.query_string(),
        );
        let daemon_url = daemon_url.trim_end_matches('/');
        blocks.push(format!(
            "[See this span's activity]({daemon_url}/targets/{name}/activity?{query})."
        ));
        format!("\n{}\n", blocks.join("\n\n"))
    }
}
