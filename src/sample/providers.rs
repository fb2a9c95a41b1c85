//! What hosting providers keep on a server for themselves. No advice touches it.

/// A name that ends in `*` stands for all that begin so.
const ACCOUNTS: &[&str] = &[
    // Amazon RDS and Aurora
    "rdsadmin",
    "rdsproxyadmin",
    "rdsrepladmin",
    "rdstopmgr",
    "rdswriteforwarduser",
    // Cloud SQL and AlloyDB
    "cloudsqladmin",
    "cloudsqlagent",
    "cloudsqlexport",
    "cloudsqlimport*",
    "cloudsqloneshot",
    "cloudsqlreplica",
    "cloudsqlobservability",
    "alloydbadmin",
    "alloydbagent",
    "alloydbreplica",
    // Azure
    "azuresu",
    "azure_superuser",
    // Supabase
    "supabase_*",
    // Neon
    "cloud_admin",
];

pub fn owns_account(user: &str) -> bool {
    ACCOUNTS.iter().any(|name| match name.strip_suffix('*') {
        Some(beginning) => user.starts_with(beginning),
        None => user == *name,
    })
}
