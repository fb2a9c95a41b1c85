//! The database servers that the drills run on.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Engine {
    Postgres,
    /// MySQL and MariaDB.
    Mysql,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// With no conda client, Debian's PostgreSQL stands in.
    Postgres18,
    Postgres13,
    Mysql57,
    Mysql80,
    Mysql84,
    Mysql96,
    /// Debian's: 10.11 on bookworm.
    Mariadb,
    // The rest are not in `ALL`, and run only the drills that name them.
    Mariadb118,
    Postgres14,
    Postgres15,
    Postgres16,
    Postgres17,
    Mysql8022,
    Mysql90,
}

impl Kind {
    pub const ALL: [Kind; 7] = [
        Kind::Postgres18,
        Kind::Postgres13,
        Kind::Mysql57,
        Kind::Mysql80,
        Kind::Mysql84,
        Kind::Mysql96,
        Kind::Mariadb,
    ];

    /// Its name in test names and for `tests/install`.
    pub fn name(self) -> &'static str {
        match self {
            Kind::Postgres18 => "postgres_18",
            Kind::Postgres13 => "postgres_13",
            Kind::Mysql57 => "mysql_5_7",
            Kind::Mysql80 => "mysql_8_0",
            Kind::Mysql84 => "mysql_8_4",
            Kind::Mysql96 => "mysql_9_6",
            Kind::Mariadb => "mariadb",
            Kind::Mariadb118 => "mariadb_11_8",
            Kind::Postgres14 => "postgres_14",
            Kind::Postgres15 => "postgres_15",
            Kind::Postgres16 => "postgres_16",
            Kind::Postgres17 => "postgres_17",
            Kind::Mysql8022 => "mysql_8_0_22",
            Kind::Mysql90 => "mysql_9_0",
        }
    }

    pub fn engine(self) -> Engine {
        match self.name().starts_with("postgres") {
            true => Engine::Postgres,
            false => Engine::Mysql,
        }
    }

    pub fn is_postgres(self) -> bool {
        self.engine() == Engine::Postgres
    }

    pub fn is_mysql_8_or_later(self) -> bool {
        self.name().starts_with("mysql") && self != Kind::Mysql57
    }

    pub fn is_mariadb(self) -> bool {
        matches!(self, Kind::Mariadb | Kind::Mariadb118)
    }

    /// Turns MySQL 8's words for replication, as in `STOP REPLICA`, into the older ones of 5.7 and MariaDB.
    pub fn spell(self, text: &str) -> String {
        const OLDER: [(&str, &str); 4] = [
            ("SOURCE", "MASTER"),
            ("source", "master"),
            ("REPLICA", "SLAVE"),
            ("replica", "slave"),
        ];
        let older = OLDER.iter().filter(|_| !self.is_mysql_8_or_later());
        // Word by word, so that REPLICATION stays.
        text.split_inclusive(|c: char| !c.is_alphabetic())
            .map(|piece| {
                let word = piece.trim_end_matches(|c: char| !c.is_alphabetic());
                match older.clone().find(|(newer, _)| *newer == word) {
                    Some((newer, older)) => piece.replace(newer, older),
                    None => piece.into(),
                }
            })
            .collect()
    }

    /// Chooses between two spellings of one thing.
    pub fn pick<T>(self, postgres: T, mysql: T) -> T {
        if self.is_postgres() { postgres } else { mysql }
    }
}
