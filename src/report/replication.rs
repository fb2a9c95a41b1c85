//! The links between sources and their replicas, and the tree that they form.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::human;
use crate::names::named_enum;

named_enum! {
    pub enum LinkState {
        Streaming,
        /// A standby that replays WAL from an archive, or from its own disk before it connects.
        Restoring,
        Disconnected,
        /// Connected, yet nothing arrives.
        Silent,
        Stopped,
        Failed,
    }
}

/// One stream of changes. Each end is a target's name, or else what the other end knows it by.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Link {
    pub source: Option<String>,
    pub replica: String,
    /// A MySQL channel's or a subscription's name; empty otherwise.
    pub channel: String,
    pub state: LinkState,
    /// Beyond `delay_seconds`.
    pub lag_seconds: Option<f64>,
    pub lag_bytes: Option<u64>,
    pub delay_seconds: f64,
}

/// A [`Link`], with what the diagnoses need besides.
#[derive(Clone, Debug)]
pub struct LinkMeasures {
    pub link: Link,
    /// Its place among the sample's channels; `None` for a WAL sender.
    pub channel_index: Option<usize>,
    /// It was behind when we began to watch, and the server tells only how long ago it last applied something.
    pub is_upper_bound: bool,
    /// The part of the lag that passes before a change is received.
    pub receive_lag_seconds: f64,
    /// How long it has been seen not to stream.
    pub down_seconds: f64,
    /// How long it has been seen to finish no transaction while it had one to apply.
    pub stalled_seconds: f64,
}

impl Link {
    /// `streaming, 41 s behind`.
    pub fn condition(&self) -> String {
        let lag = match self.lag_seconds {
            None => "lag unknown".to_owned(),
            Some(0.0) => "no lag".to_owned(),
            Some(seconds) => format!("{} behind", human::duration(seconds)),
        };
        let delay = Some(self.delay_seconds).filter(|seconds| *seconds > 0.0);
        let delay = human::optional(delay, |seconds| {
            format!(" beyond its delay of {}", human::duration(seconds))
        });
        let channel = if self.channel.is_empty() {
            String::new()
        } else {
            format!("{}: ", self.channel)
        };
        format!("{channel}{}, {lag}{delay}", self.state)
    }
}

/// A server, the link by which it follows its parent, and those that follow it.
pub struct ServerNode<'a> {
    pub name: &'a str,
    pub link: Option<&'a Link>,
    pub replicas: Vec<ServerNode<'a>>,
}

/// Each link shows once. A ring of servers is cut at its first.
pub fn replication_tree<'a>(links: &[&'a Link]) -> Vec<ServerNode<'a>> {
    fn source(link: &Link) -> &str {
        link.source.as_deref().unwrap_or("(unknown source)")
    }
    fn node<'a>(
        name: &'a str,
        link: Option<&'a Link>,
        links: &[&'a Link],
        shown: &mut BTreeSet<&'a str>,
    ) -> ServerNode<'a> {
        let is_new = shown.insert(name);
        let below = links.iter().filter(|link| is_new && source(link) == name);
        let replicas = below
            .map(|link| node(&link.replica, Some(link), links, shown))
            .collect();
        ServerNode {
            name,
            link,
            replicas,
        }
    }
    let replicas: BTreeSet<&str> = links.iter().map(|link| link.replica.as_str()).collect();
    let mut sources = Vec::from_iter(links.iter().map(|link| source(link)));
    sources.sort_by_key(|name| replicas.contains(name));
    let mut shown = BTreeSet::new();
    let roots = sources
        .into_iter()
        .map(|name| node(name, None, links, &mut shown));
    roots.filter(|root| !root.replicas.is_empty()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cascade_nests_and_a_ring_ends() {
        fn spelt(node: &ServerNode<'_>) -> String {
            format!(
                "{}({})",
                node.name,
                String::from_iter(node.replicas.iter().map(spelt))
            )
        }
        let links =
            [("b", "c"), ("a", "b"), ("x", "y"), ("y", "x")].map(|(source, replica)| Link {
                source: Some(source.into()),
                replica: replica.into(),
                channel: String::new(),
                state: LinkState::Streaming,
                lag_seconds: None,
                lag_bytes: None,
                delay_seconds: 0.0,
            });
        let tree = replication_tree(&links.each_ref());
        assert_eq!(
            Vec::from_iter(tree.iter().map(spelt)),
            ["a(b(c()))", "x(y(x()))"]
        );
    }
}
