//! Bounds the label values that clients choose, over time as well as in one scrape.

use std::collections::BTreeMap;

use super::LabelBounds;
use crate::report::{Client, Finding, FindingLabels, OTHER};
use crate::sample::{Layer, Moment};

/// Values are admitted on sight up to this many, and up to twice as many once they have lasted.
const NEWCOMER_SLOTS: usize = 100;
const LASTED_SECONDS: f64 = 60.0;
/// An unused slot is kept this long, which is what limits churn.
const SLOT_KEPT_SECONDS: f64 = 3600.0;

pub struct LabelBudget<Key> {
    now: Moment,
    last_used: BTreeMap<Key, Moment>,
    /// When each refused value was first and last seen. Forgotten after one poll without it.
    refused: BTreeMap<Key, (Moment, Moment)>,
}

impl<Key> Default for LabelBudget<Key> {
    fn default() -> Self {
        Self {
            now: Moment::default(),
            last_used: BTreeMap::new(),
            refused: BTreeMap::new(),
        }
    }
}

impl<Key: Ord + Clone> LabelBudget<Key> {
    /// Call once a poll.
    pub fn advance(&mut self, now: Moment) {
        let previous = std::mem::replace(&mut self.now, now);
        self.refused
            .retain(|_, (_, last_seen)| *last_seen == previous);
        self.last_used
            .retain(|_, used| now.seconds_since(*used) < SLOT_KEPT_SECONDS);
    }

    pub fn admits(&mut self, key: &Key) -> bool {
        if let Some(used) = self.last_used.get_mut(key) {
            *used = self.now;
            return true;
        }
        let (first_seen, _) = self.refused.remove(key).unwrap_or((self.now, self.now));
        let has_lasted = self.now.seconds_since(first_seen) >= LASTED_SECONDS;
        let slots = NEWCOMER_SLOTS * if has_lasted { 2 } else { 1 };
        let has_room = self.last_used.len() < slots;
        if has_room {
            self.last_used.insert(key.clone(), self.now);
        } else {
            self.refused.insert(key.clone(), (first_seen, self.now));
        }
        has_room
    }
}

impl LabelBudget<String> {
    pub fn value(&mut self, value: &str) -> String {
        let is_kept = value.is_empty() || self.admits(&value.to_owned());
        (if is_kept { value } else { OTHER }).to_owned()
    }
}

/// One target's budgets.
#[derive(Default)]
pub struct Labels {
    clients: LabelBudget<Client>,
    applications: LabelBudget<String>,
    objects: LabelBudget<String>,
    advisory_keys: LabelBudget<String>,
}

impl Labels {
    pub fn advance(&mut self, now: Moment) {
        self.clients.advance(now);
        self.applications.advance(now);
        self.objects.advance(now);
        self.advisory_keys.advance(now);
    }

    pub fn client(&mut self, client: Client) -> Client {
        match self.clients.admits(&client) {
            true => client,
            false => Client::new(OTHER, OTHER, OTHER),
        }
    }

    /// An alert must name its table, and the schema bounds those. Advisory keys are often row ids.
    pub fn lock_object(&mut self, layer: Layer, object: &str) -> String {
        if layer == Layer::Advisory {
            self.advisory_keys.value(object)
        } else {
            object.to_owned()
        }
    }

    pub fn of_finding(&mut self, finding: &Finding) -> FindingLabels {
        let object = finding.object.as_deref().unwrap_or_default();
        let culprit = finding.culprits.first();
        let application = culprit.and_then(|one| one.application.as_deref());
        let application = application.unwrap_or_default();
        let (object, application) = match super::of_kind(finding.kind).labels {
            LabelBounds::AdvisoryKey => (self.advisory_keys.value(object), application.to_owned()),
            LabelBounds::Neither => (object.to_owned(), application.to_owned()),
            LabelBounds::ObjectAndApplication => (
                self.objects.value(object),
                self.applications.value(application),
            ),
        };
        FindingLabels {
            kind: finding.kind,
            level: finding.level,
            object,
            application,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn churn_is_bounded_yet_a_lasting_value_gets_in() {
        let mut budget = LabelBudget::<String>::default();
        let mut published = BTreeSet::new();
        for second in 0..1000 {
            budget.advance(Moment {
                monotonic_seconds: f64::from(second),
                ..Moment::default()
            });
            published.extend((0..5).map(|n| budget.value(&format!("job-{second}-{n}"))));
            if second >= 500 {
                published.insert(budget.value("checkout"));
            }
        }
        assert_eq!(published.len(), NEWCOMER_SLOTS + 2);
        assert!(published.contains("checkout") && published.contains(OTHER));
    }
}
