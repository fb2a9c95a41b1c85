//! One connection for a migration's preflight: it reads the catalog once, and the locks as often as asked.

use std::collections::BTreeSet;

use super::{Connection, Limits, ReadError, mysql, postgres};
use crate::config::Target;
use crate::sample::schema::{Holdings, Request, Schema};
use crate::sample::{Engine, Gap, Outage};

#[derive(Debug, thiserror::Error)]
pub enum InspectionError {
    #[error("{0}")]
    Outage(Outage),
    #[error("cannot read the catalog: {0}")]
    Read(#[from] ReadError),
    #[error("cannot see who holds locks, because {}. {}", .0.reason, .0.advice())]
    Blind(Gap),
    #[error("there is no role {0}")]
    NoSuchRole(String),
}

impl From<Outage> for InspectionError {
    fn from(outage: Outage) -> Self {
        Self::Outage(outage)
    }
}

/// After an error it is of no further use.
pub struct Inspection {
    connection: Connection,
    target: Target,
    database: Option<String>,
}

impl Inspection {
    pub async fn open(target: &Target, database: Option<&str>) -> Result<Self, InspectionError> {
        // What the daemon is told not to collect, a verdict still needs.
        let target = Target {
            disabled_collectors: BTreeSet::new(),
            ..target.clone()
        };
        let connection = Limits::SLOW
            .bound(Connection::open(&target, database, Limits::SLOW))
            .await?;
        let database = database.map(str::to_owned).or(target.url.database.clone());
        Ok(Self {
            connection,
            target,
            database,
        })
    }

    /// Details come only for what `request` names. `role` is the PostgreSQL role that will run the migration.
    pub async fn schema(
        &mut self,
        request: &Request,
        role: Option<&str>,
    ) -> Result<Schema, InspectionError> {
        let (connection, database) = (&mut self.connection, self.database.as_deref());
        let schema = match self.target.url.engine {
            Engine::Postgres => postgres::preflight::schema::read(connection, request, role).await,
            _ => mysql::preflight::schema::read(connection, &request.names, database).await,
        };
        self.connection.missing_columns.require_none()?;
        schema
    }

    pub async fn holdings(&mut self) -> Result<Holdings, InspectionError> {
        let reading = async {
            Ok(match self.target.url.engine {
                Engine::Postgres => {
                    postgres::preflight::holders::read(&mut self.connection, &self.target).await
                }
                _ => mysql::preflight::holders::read(&mut self.connection, &self.target).await,
            })
        };
        let holdings = Limits::SLOW.bound(reading).await?;
        self.connection.missing_columns.require_none()?;
        let mut holdings = holdings?;
        super::purpose::assign(holdings.holders.iter_mut().map(|one| &mut one.session));
        Ok(holdings)
    }

    pub async fn close(self) {
        self.connection.close().await;
    }
}
