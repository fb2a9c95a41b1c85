//! Statements' baselines, and people's word that a new level is fine.

use std::time::SystemTime;

use futures_util::TryStreamExt;

use super::{Store, StoreError, sql, unix_seconds};
use crate::diagnosis::statements::{Baseline, MAX_BASELINES};
use crate::sample::StatementId;

type Records = Vec<(StatementId, Baseline)>;

impl Store {
    pub async fn baselines(&self, target: &str) -> Result<Records, StoreError> {
        self.select_baselines(sql!("load_baselines"), target).await
    }

    /// Those that drift and have not been accepted.
    pub async fn drifting_baselines(&self, target: &str) -> Result<Records, StoreError> {
        self.select_baselines(sql!("drifting_baselines"), target)
            .await
    }

    pub async fn save_baselines(&self, target: &str, records: Records) -> Result<(), StoreError> {
        let target = target.to_owned();
        self.write(|connection| {
            Box::pin(async move {
                for (id, baseline) in records {
                    let record = serde_json::to_string(&baseline);
                    sqlx::query(sql!("save_baseline"))
                        .bind(&target)
                        .bind(id.to_string())
                        .bind(baseline.last_run)
                        .bind(record.map_err(|error| sqlx::Error::Encode(error.into()))?)
                        .execute(&mut *connection)
                        .await?;
                }
                let settle = sqlx::query(sql!("settle_acceptances")).bind(&target);
                settle.execute(connection).await.map(drop)
            })
        })
        .await
    }

    /// The daemon acts on this when it next looks.
    pub async fn accept(
        &self,
        target: &str,
        id: StatementId,
        now: SystemTime,
    ) -> Result<(), StoreError> {
        let accept = sqlx::query(sql!("accept"))
            .bind(target.to_owned())
            .bind(id.to_string())
            .bind(unix_seconds(now));
        self.write(|connection| Box::pin(accept.execute(connection)))
            .await
            .map(drop)
    }

    pub async fn acceptances(&self, target: &str) -> Result<Vec<StatementId>, StoreError> {
        let select = sqlx::query_scalar::<_, String>(sql!("acceptances")).bind(target.to_owned());
        let ids = self
            .read(|connection| Box::pin(select.fetch_all(connection)))
            .await?;
        Ok(ids.iter().filter_map(|id| id.parse().ok()).collect())
    }

    /// A record that cannot be read is learnt anew.
    async fn select_baselines(
        &self,
        sql: &'static str,
        target: &str,
    ) -> Result<Records, StoreError> {
        let select = sqlx::query_as::<_, (String, String)>(sql)
            .bind(target.to_owned())
            .bind(MAX_BASELINES as i64);
        let parse = |(id, record): (String, String)| {
            let baseline = serde_json::from_str(&record)
                .ok()
                .map(|mut baseline: Baseline| {
                    baseline.trend.shrink_to_fit();
                    baseline
                });
            std::future::ready(Ok(id.parse().ok().zip(baseline)))
        };
        self.read(|connection| {
            Box::pin(select.fetch(connection).try_filter_map(parse).try_collect())
        })
        .await
    }
}
