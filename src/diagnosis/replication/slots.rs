//! Who needs a replication slot. Dropping one cannot be undone.

use std::collections::BTreeMap;

use super::links;
use crate::diagnosis::Context;
use crate::diagnosis::cluster::{Member, other_servers};
use crate::report::LinkMeasures;
use crate::sample::Moment;

/// A consumer that has been away for less than this many times `window` may only be restarting.
const WINDOWS: f64 = 10.0;

/// When each slot last had a consumer.
#[derive(Default)]
pub struct SlotUse(BTreeMap<String, Moment>);

impl SlotUse {
    /// The slots that have a consumer, or lately had one.
    pub fn measure(&mut self, context: &Context<'_>) -> Vec<String> {
        let (sample, window) = (context.sample, context.target.settings.window);
        let slots = sample.replication.iter().flat_map(|own| &own.slots);
        let holding = sample.horizon.iter().flat_map(|horizon| &horizon.slots);
        let consumers = (slots.map(|slot| (&slot.name, slot.consumer)))
            .chain(holding.map(|slot| (&slot.name, slot.consumer)));
        for (name, _) in consumers.filter(|(_, consumer)| consumer.is_some()) {
            self.0.insert(name.clone(), sample.taken);
        }
        self.0
            .retain(|_, at| sample.taken.seconds_since(*at) < WINDOWS * window.as_secs_f64());
        self.0.keys().cloned().collect()
    }
}

/// The watched replica or subscriber that is set up to read it.
pub fn user<'a>(context: &Context<'a>, slot: &str) -> Option<Member<'a>> {
    other_servers(context).filter_map(Member::of).find(|peer| {
        let mut channels = peer
            .sample
            .replication
            .iter()
            .flat_map(|theirs| &theirs.channels);
        channels.any(|channel| channel.slot.as_deref() == Some(slot))
    })
}

pub fn is_abandoned(context: &Context<'_>, slot: &str) -> bool {
    user(context, slot).is_none()
        && !context
            .measures
            .slots_in_use
            .iter()
            .any(|name| name == slot)
}

/// If so, that is its source's finding, whatever its receiver is trying at the moment.
pub fn is_lost_for(context: &Context<'_>, measures: &LinkMeasures) -> bool {
    let own = super::channel(context, measures).and_then(|channel| channel.slot.as_ref());
    links::source_of(context, &measures.link).is_some_and(|source| {
        (source.slots.iter()).any(|slot| slot.is_lost && own == Some(&slot.name))
    })
}
