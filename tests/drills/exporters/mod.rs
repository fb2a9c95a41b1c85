//! dbtriage in the place of the usual exporters.

mod custom_queries;
mod parity;
mod serving;

use crate::harness::*;

/// [`Config::quick`], with a round of the exporters' reads for each poll.
fn often() -> Config {
    Config::quick().set("exporter_interval", "250ms")
}

fn exporting(server: &Server) -> Config {
    (often().set("exporter_metrics", true)).target(TARGET, &server.url())
}
