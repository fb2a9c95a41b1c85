//! A debug build appends each sample to the file that `DBTRIAGE_SAMPLE_LOG` names. `tests/renew` cuts fixtures from it.

use std::fs::File;
use std::io::Write;

use crate::report::Report;

pub(super) fn append(report: &Report) {
    if let Some(path) = std::env::var_os("DBTRIAGE_SAMPLE_LOG") {
        let line = serde_json::json!([report.target.name, report.sample]).to_string() + "\n";
        let file = File::options().create(true).append(true).open(path);
        if let Err(error) = file.and_then(|mut file| file.write_all(line.as_bytes())) {
            tracing::error!(%error, "cannot log the sample");
        }
    }
}
