//! Which server answered.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The protocol family, known from the URL even while the server is down.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Engine {
    #[default]
    Postgres,
    MySql,
    PgBouncer,
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, strum::IntoStaticStr, Serialize, Deserialize,
)]
#[strum(serialize_all = "lowercase")]
pub enum Flavor {
    #[default]
    Postgres,
    MySql,
    MariaDb,
    PgBouncer,
}

impl Flavor {
    /// Without one, only the time-out for all idle sessions ends a forgotten transaction.
    pub fn has_idle_transaction_timeout(self) -> bool {
        matches!(self, Self::Postgres | Self::MariaDb)
    }

    pub fn engine(self) -> Engine {
        match self {
            Self::Postgres => Engine::Postgres,
            Self::MySql | Self::MariaDb => Engine::MySql,
            Self::PgBouncer => Engine::PgBouncer,
        }
    }
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, strum::IntoStaticStr, Serialize, Deserialize,
)]
#[strum(serialize_all = "lowercase")]
pub enum Role {
    #[default]
    Primary,
    /// A standby, a read-only MySQL server or an Aurora reader.
    Replica,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Hosting {
    #[default]
    SelfManaged,
    Rds,
    Aurora,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Server {
    /// Differs between two servers that answer to one name.
    pub identity: String,
    pub flavor: Flavor,
    pub version: Version,
    pub role: Role,
    pub uptime_seconds: Option<f64>,
    #[serde(default)]
    pub hosting: Hosting,
}

impl Server {
    pub fn is_aurora(&self) -> bool {
        self.hosting == Hosting::Aurora
    }

    /// There, settings change through a parameter group, and MySQL's sessions end through stored procedures.
    pub fn is_on_rds(&self) -> bool {
        matches!(self.hosting, Hosting::Rds | Hosting::Aurora)
    }

    /// As the `flavor` label has it.
    pub fn flavor_name(&self) -> &'static str {
        match self.flavor {
            Flavor::MySql if self.is_aurora() => "aurora",
            Flavor::Postgres if self.is_aurora() => "aurora_postgres",
            flavor => flavor.into(),
        }
    }

    pub fn product(&self) -> &'static str {
        match self.flavor {
            Flavor::Postgres if self.is_aurora() => "Aurora PostgreSQL",
            Flavor::Postgres => "PostgreSQL",
            Flavor::MySql if self.is_aurora() => "Aurora MySQL",
            Flavor::MySql => "MySQL",
            Flavor::MariaDb => "MariaDB",
            Flavor::PgBouncer => "PgBouncer",
        }
    }

    /// Whether counters read from `earlier` can be compared with ours.
    pub fn continues(&self, earlier: &Self) -> bool {
        let restarted = self
            .uptime_seconds
            .zip(earlier.uptime_seconds)
            .is_some_and(|(now, then)| now < then);
        self.identity == earlier.identity && !restarted
    }

    /// Whether a schedule of reads that was made for `earlier` still holds.
    pub fn continues_in_role(&self, earlier: &Self) -> bool {
        self.continues(earlier) && self.role == earlier.role
    }

    /// On PostgreSQL. Aurora's readers share the writer's storage, and refuse the functions that tell of WAL.
    pub fn has_wal(&self) -> bool {
        !self.is_aurora() || self.role == Role::Primary
    }

    /// MySQL 8.0 or later, Aurora included, as opposed to MySQL 5.7 and MariaDB.
    pub fn is_mysql_8_or_later(&self) -> bool {
        self.flavor == Flavor::MySql && self.version.major >= 8
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Version {
    pub major: u32,
    pub minor: u32,
    /// PostgreSQL's versions have two parts.
    pub patch: Option<u32>,
}

impl Version {
    /// Reads the leading numbers of `18.6 (Debian ...)`, `19beta1` or `10.11.19-MariaDB`.
    pub fn parse(text: &str) -> Self {
        let numbers = text
            .split(|c: char| !c.is_ascii_digit() && c != '.')
            .next()
            .unwrap_or_default();
        let mut parts = numbers.split('.').map_while(|part| part.parse().ok());
        Self {
            major: parts.next().unwrap_or(0),
            minor: parts.next().unwrap_or(0),
            patch: parts.next(),
        }
    }

    pub fn is_at_least(self, major: u32, minor: u32) -> bool {
        (self.major, self.minor) >= (major, minor)
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)?;
        self.patch.map_or(Ok(()), |patch| write!(f, ".{patch}"))
    }
}
