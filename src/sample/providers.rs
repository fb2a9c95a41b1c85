//! What hosting providers keep on a server for themselves. No advice touches it, and no connection enters it.

struct Provider {
    /// A name that ends in `*` stands for all that begin so.
    accounts: &'static [&'static str],
    /// On PostgreSQL.
    databases: &'static [&'static str],
}

const PROVIDERS: [Provider; 6] = [
    // Amazon RDS and Aurora
    Provider {
        accounts: &[
            "rdsadmin",
            "rdsproxyadmin",
            "rdsrepladmin",
            "rdsrepladmin_priv_checks_user",
            "rdsgrprepladmin",
            "rdstopmgr",
            "rdswriteforwarduser",
        ],
        databases: &["rdsadmin"],
    },
    // Cloud SQL. Its users name accounts of their own `cloudsql...` too.
    Provider {
        accounts: &[
            "cloudsqladmin",
            "cloudsqlagent",
            "cloudsqlapplier",
            "cloudsqlconnpooladmin",
            "cloudsqlexport",
            "cloudsqlimport",
            "cloudsqlimportexport",
            "cloudsqllogical",
            "cloudsqlobservability",
            "cloudsqlobservabilityadmin",
            "cloudsqloneshot",
            "cloudsqlreadonly",
            "cloudsqlreplica",
            "cloudsqlreplicaindex",
            "cloudiamgroup",
        ],
        databases: &["cloudsqladmin"],
    },
    // AlloyDB
    Provider {
        accounts: &[
            "alloydbadmin",
            "alloydbagent",
            "alloydbexport",
            "alloydbimportexport",
            "alloydbmetadata",
            "alloydbobservability",
            "alloydbreplica",
            "alloydbsqllogical",
        ],
        databases: &["alloydbadmin", "alloydbmetadata"],
    },
    // Azure
    Provider {
        accounts: &["azuresu", "azure_superuser"],
        databases: &["azure_maintenance", "azure_sys"],
    },
    // Supabase. Its `authenticator` carries the application's own requests.
    Provider {
        accounts: &["supabase_*"],
        databases: &["_supabase"],
    },
    // Neon
    Provider {
        accounts: &["cloud_admin"],
        databases: &[],
    },
];

pub fn owns_account(user: &str) -> bool {
    let mut names = (PROVIDERS.iter()).flat_map(|provider| provider.accounts);
    names.any(|name| match name.strip_suffix('*') {
        Some(beginning) => user.starts_with(beginning),
        None => user == *name,
    })
}

pub fn databases() -> impl Iterator<Item = &'static str> {
    (PROVIDERS.iter()).flat_map(|provider| provider.databases.iter().copied())
}

pub fn owns_database(database: &str) -> bool {
    databases().any(|name| name == database)
}
