//! `follow_aurora_instances`: the targets that one target stands for.

use std::sync::Arc;

use super::{Address, ServerUrl, Target};
use crate::sample::Engine;

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Following {
    #[default]
    Nothing,
    /// Every instance that the cluster lists is watched too, as a host in this domain.
    Instances { domain: String },
    /// This is such an instance, found through the target `origin`.
    Found { origin: String, instance: String },
}

impl Following {
    /// The endpoints of a cluster and of its instances differ only in their first label and a prefix of the second.
    pub(super) fn instances_at(url: &ServerUrl) -> Result<Self, &'static str> {
        let not_an_endpoint = "`follow_aurora_instances` needs the endpoint of an Aurora cluster or instance in the URL, \
            such as orders.cluster-abc123.eu-west-1.rds.amazonaws.com";
        let (Address::Host(host), Engine::Postgres | Engine::MySql) = (&url.address, url.engine)
        else {
            return Err(not_an_endpoint);
        };
        let host = host.to_ascii_lowercase();
        let (_, domain) = host.split_once('.').ok_or(not_an_endpoint)?;
        let prefixes = ["cluster-ro-", "cluster-custom-", "cluster-"];
        let domain = (prefixes
            .iter()
            .find_map(|prefix| domain.strip_prefix(prefix)))
        .unwrap_or(domain);
        // Beside an alias, a listed name could be anyone's.
        let is_own = domain.split('.').skip(1).any(|label| label == "rds");
        let is_in_front = ["proxy-", "endpoint.proxy-", "global-"]
            .iter()
            .any(|prefix| domain.starts_with(prefix));
        (is_own && !is_in_front)
            .then(|| Self::Instances {
                domain: domain.to_owned(),
            })
            .ok_or(not_an_endpoint)
    }
}

impl Target {
    /// `None` for a name that no instance can have. A server's answer must not send the password elsewhere.
    pub fn aurora_instance(&self, instance: &str) -> Option<Arc<Self>> {
        let Following::Instances { domain } = &self.following else {
            return None;
        };
        let is_label = instance.len() <= 63
            && instance.starts_with(|c: char| c.is_ascii_alphabetic())
            && instance
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || c == '-');
        let url = ServerUrl {
            address: Address::Host(format!("{instance}.{domain}")),
            ..self.url.clone()
        };
        let name = match self.name == self.url.default_name() {
            true => url.default_name(),
            false => format!("{}.{instance}", self.name),
        };
        let following = Following::Found {
            origin: self.name.clone(),
            instance: instance.to_owned(),
        };
        is_label.then(|| {
            Arc::new(Self {
                name,
                url,
                following,
                ..self.clone()
            })
        })
    }

    /// The name under which the config has it, or the target through which it was found.
    pub fn configured_name(&self) -> &str {
        match &self.following {
            Following::Found { origin, .. } => origin,
            _ => &self.name,
        }
    }

    pub fn is_found(&self) -> bool {
        matches!(self.following, Following::Found { .. })
    }
}

/// These only parse: no name is resolved.
#[cfg(test)]
mod tests {
    use super::*;

    fn following(host: &str) -> Result<Target, &'static str> {
        let target = Target::from_url(&format!("mysql://u@{host}"), &Arc::default()).unwrap();
        let following = Following::instances_at(&target.url)?;
        Ok(Target {
            following,
            ..target
        })
    }

    #[test]
    fn every_kind_of_endpoint_leads_to_the_instances_domain() {
        for front in ["a.cluster-", "a.cluster-ro-", "a.CLUSTER-custom-", "a-1."] {
            let target = following(&format!("{front}abc1.eu-west-1.rds.example:3307")).unwrap();
            let found = target.aurora_instance("a-2").unwrap();
            assert_eq!(found.name, "a-2.abc1.eu-west-1.rds.example:3307");
            assert_eq!(found.url.to_string(), found.name);
        }
        for host in [
            "db",
            "db.example",
            "db.example.",
            "127.0.0.1",
            "db.cluster-acme.example",
            "acme.co.example",
            "[::1]",
            "a.proxy-abc1.rds.example",
            "a.global-abc1.rds.example",
        ] {
            assert!(following(host).is_err(), "{host}");
        }
    }

    #[test]
    fn a_listed_name_is_one_label_or_nothing() {
        let target = following("a.cluster-abc1.rds.example").unwrap();
        for name in [
            "",
            "other.example.",
            "a.b",
            "a/",
            "a:1",
            "u@a",
            "a\0",
            "-a",
            "a b",
            "é",
            &"a".repeat(64),
        ] {
            assert_eq!(target.aurora_instance(name), None, "{name}");
        }
    }
}
