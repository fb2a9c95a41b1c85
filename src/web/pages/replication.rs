//! Sources and their replicas, as a tree.

use maud::{Markup, html};

use super::Site;
use crate::report::{Report, ServerNode, replication_tree};

/// Nothing if none of `reports` has a link.
pub(super) fn section<'a>(site: &Site, reports: impl IntoIterator<Item = &'a Report>) -> Markup {
    let measured = reports
        .into_iter()
        .flat_map(|report| &report.measures.links);
    let links = Vec::from_iter(measured.map(|measures| &measures.link));
    html! {
        @if !links.is_empty() {
            section #replication { h2 { "Replication" } (list(site, &replication_tree(&links))) }
        }
    }
}

fn list(site: &Site, nodes: &[ServerNode<'_>]) -> Markup {
    html! {
        ul.servers {
            @for node in nodes {
                li {
                    @if site.fleet.has_target(node.name) { a href=(site.links.target(node.name)) { (node.name) } } @else { (node.name) }
                    @if let Some(link) = node.link { " " span.aside { (link.condition()) } }
                    @if !node.replicas.is_empty() { (list(site, &node.replicas)) }
                }
            }
        }
    }
}
