//! Answers a request from one snapshot of the file.

use std::collections::HashMap;
use std::ops::Range;
use std::time::SystemTime;

use sqlx::SqliteConnection;

use super::aside;
use crate::activity::block::Block;
use crate::activity::resolution::{Horizons, Plan, Resolution};
use crate::activity::sums::{Sums, mean};
use crate::activity::{Activity, Dimension, Request, time_of};
use crate::config::Settings;
use crate::human;
use crate::sql_text::TextPolicy;
use crate::store::{Store, StoreError, sql, unix_seconds};

/// Each target's name, an hour, and its peak.
pub async fn peaks(store: &Store) -> Result<Vec<(String, i64, f64)>, StoreError> {
    store
        .read(|connection| Box::pin(sqlx::query_as(sql!("activity/peaks")).fetch_all(connection)))
        .await
}

struct Question {
    target: String,
    request: Request,
    /// From the end of `activity_retention` to now.
    retained: Range<i64>,
    shows_text: bool,
}

pub async fn answer(
    store: &Store,
    settings: &Settings,
    target: &str,
    request: &Request,
    now: SystemTime,
) -> Result<Activity, StoreError> {
    let (span, now) = (request.span(now), unix_seconds(now));
    let question = Question {
        target: target.to_owned(),
        request: request.clone(),
        retained: now - settings.activity_retention.as_secs() as i64..now + 1,
        shows_text: settings.statement_text != TextPolicy::None,
    };
    let nothing = unobserved(request.by, &span);
    let outcome = store.read(|connection| {
        Box::pin(async move {
            let mut activity = question.over(connection, span.clone()).await?;
            if let Some(comparison) = question.request.compare {
                activity.compared = Some(Box::new(
                    question.over(connection, comparison.of(&span)).await?,
                ));
            }
            Ok(activity)
        })
    });
    match outcome.await {
        Err(StoreError::Absent { .. }) => Ok(nothing),
        outcome => outcome,
    }
}

fn unobserved(by: Dimension, span: &Range<i64>) -> Activity {
    Activity {
        since: time_of(span.start),
        until: time_of(span.end),
        by,
        statement: None,
        observed_seconds: 0.0,
        session_seconds: 0.0,
        mean_active_sessions: None,
        kept_since: None,
        minutes_kept_since: None,
        seconds_kept_since: None,
        groups: Vec::new(),
        step_seconds: 1,
        series: Vec::new(),
        compared: None,
    }
}

impl Question {
    async fn over(
        &self,
        connection: &mut SqliteConnection,
        span: Range<i64>,
    ) -> sqlx::Result<Activity> {
        let by = self.request.by;
        let known = sqlx::query_as(sql!("activity/target")).bind(&self.target);
        let known: Option<(i64, i64, i64, i64, i64)> =
            known.fetch_optional(&mut *connection).await?;
        let Some((target, first_second, seconds, minutes, hours)) = known else {
            return Ok(unobserved(by, &span));
        };
        let horizons = Horizons([seconds, minutes, hours]);
        let kept_since = |resolution| {
            horizons
                .of(resolution)
                .max(first_second)
                .max(self.retained.start)
        };
        let kept = span.start.max(kept_since(Resolution::Hour))..span.end.min(self.retained.end);
        let mut activity = Activity {
            kept_since: Some(time_of(kept_since(Resolution::Hour))),
            minutes_kept_since: Some(time_of(kept_since(Resolution::Minute))),
            seconds_kept_since: Some(time_of(kept_since(Resolution::Second))),
            ..unobserved(by, &span)
        };
        if kept.is_empty() {
            return Ok(activity);
        }
        let plan = Plan::new(kept, horizons);
        let sums = self.sums(connection, target, &plan).await?;
        activity.since = time_of(span.start.min(plan.span.start));
        activity.until = time_of(span.end.max(plan.span.end));
        activity.observed_seconds = sums.observed_seconds();
        activity.groups = sums.groups();
        activity.session_seconds = human::to_milliseconds(
            activity
                .groups
                .iter()
                .fold(0.0, |sum, group| sum + group.session_seconds),
        );
        activity.mean_active_sessions = mean(activity.session_seconds, activity.observed_seconds);
        let (step_seconds, series) = sums.series(&plan.span, &activity.groups);
        (activity.step_seconds, activity.series) = (step_seconds.unsigned_abs(), series);

        let statements = activity
            .groups
            .iter_mut()
            .filter(|_| by == Dimension::Statement);
        let statements: Vec<_> = statements.collect();
        let keys = statements
            .iter()
            .map(|group| &group.key)
            .chain(sums.statement());
        let texts = self.texts(connection, target, keys.collect()).await?;
        for group in statements {
            group.statement = Some(texts.get(&group.key).cloned());
        }
        activity.statement = sums.statement().and_then(|key| texts.get(key).cloned());
        Ok(activity)
    }

    /// A block that is damaged is left out, and so shows as a gap.
    async fn sums(
        &self,
        connection: &mut SqliteConnection,
        target: i64,
        plan: &Plan,
    ) -> sqlx::Result<Sums> {
        let mut sources: Vec<(Vec<Vec<u8>>, Range<i64>)> = Vec::new();
        let rolled_up = (plan.pieces.iter())
            .map(|(resolution, span)| (sql!("activity/rolled_up_blocks"), *resolution, span));
        for (statement, resolution, span) in Vec::from_iter(rolled_up.chain([(
            sql!("activity/fresh_blocks"),
            Resolution::Second,
            &plan.span,
        )])) {
            let query = sqlx::query_scalar(statement)
                .bind(target)
                .bind(resolution.seconds());
            let query = query
                .bind(span.start - resolution.block_seconds())
                .bind(span.end);
            sources.push((query.fetch_all(&mut *connection).await?, span.clone()));
        }
        let journal = sqlx::query_scalar(sql!("activity/journal")).bind(target);
        let journal: Vec<Vec<u8>> = journal.fetch_all(&mut *connection).await?;
        let ranked_as = sqlx::query_as(sql!("activity/ranked_as")).bind(target);
        let ranked_as = ranked_as.fetch_all(connection).await?.into_iter().collect();
        let mut sums = Sums::new(
            self.request.by,
            self.request.conditions(),
            ranked_as,
            plan.step_seconds,
        );
        let whole = plan.span.clone();
        aside(move || {
            for (blocks, span) in sources {
                let blocks = blocks
                    .into_iter()
                    .filter_map(|bytes| Block::from_deflated(&bytes));
                blocks.for_each(|block| sums.add(&block, &span));
            }
            let blocks = journal
                .into_iter()
                .filter_map(|bytes| Block::from_bytes(&bytes));
            blocks.for_each(|block| sums.add(&block, &whole));
            sums
        })
        .await
    }

    async fn texts(
        &self,
        connection: &mut SqliteConnection,
        target: i64,
        keys: Vec<&String>,
    ) -> sqlx::Result<HashMap<String, String>> {
        if !self.shows_text || keys.is_empty() {
            return Ok(HashMap::new());
        }
        let query = sqlx::query_as(sql!("activity/texts"))
            .bind(target)
            .bind(serde_json::json!(keys).to_string());
        Ok(query.fetch_all(connection).await?.into_iter().collect())
    }
}
