//! Every address that a page names.

use crate::incident::Filter;
use crate::quote;

pub(super) struct Links {
    prefix: String,
}

impl Links {
    pub fn under(prefix: &str) -> Self {
        Self {
            prefix: prefix.to_owned(),
        }
    }

    /// `path` is ours, and needs no encoding.
    pub fn to(&self, path: &'static str) -> String {
        format!("{}{path}", self.prefix)
    }

    pub fn target(&self, name: &str) -> String {
        self.named("/targets/", name)
    }

    pub fn activity(&self, name: &str) -> String {
        self.target(name) + "/activity"
    }

    pub fn incidents(&self, filter: &Filter) -> String {
        format!("{}?{}", self.to("/incidents"), filter.query_string())
    }

    pub fn incident(&self, id: &str) -> String {
        self.named("/incidents/", id)
    }

    pub fn post_mortem(&self, id: &str) -> String {
        self.named("/api/v1/incidents/", id) + "/post-mortem.md"
    }

    fn named(&self, folder: &'static str, name: &str) -> String {
        format!("{}{}", self.to(folder), quote::path_segment(name))
    }
}
