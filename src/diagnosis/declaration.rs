//! All that the rest of dbtriage needs to know of a diagnosis, declared once beside its code.

use strum::IntoEnumIterator;

use super::Context;
use crate::config::Threshold;
use crate::report::{Finding, Kind, Metric, Number, Reading};
use crate::sample::Collector;

pub struct Diagnosis {
    pub kind: Kind,
    pub causes: &'static [&'static str],
    /// A config file may set exactly those that some diagnosis lists.
    pub thresholds: &'static [Threshold],
    /// If one of these goes blind as a finding closes, its incident does not count as resolved.
    pub collectors: &'static [Collector],
    pub metrics: &'static [Metric<'static>],
    pub labels: LabelBounds,
    /// What keeps it from happening again. A finding's remedy is for while it lasts.
    pub prevention: &'static str,
    pub detector: fn() -> Box<dyn Detector>,
}

/// Which of a finding's labels may be folded into `other`. An alert must name a blocker and its table.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LabelBounds {
    Neither,
    /// Such keys are often row ids.
    AdvisoryKey,
    ObjectAndApplication,
}

macro_rules! declarations {
    ($($kind:ident: $($declaration:ident)::+,)*) => {
        pub fn of_kind(kind: Kind) -> &'static Diagnosis {
            match kind { $(Kind::$kind => &super::$($declaration)::+),* }
        }
    };
}
crate::kinds::each_kind!(declarations);

pub fn all() -> impl Iterator<Item = &'static Diagnosis> {
    Kind::iter().map(of_kind)
}

/// Declares `DIAGNOSIS`, the enum `Cause` and a constant for each metric. Leave out a list that would be empty.
macro_rules! diagnosis {
    (
        kind: $kind:ident,
        $(causes: [$($cause:ident),*],)?
        $(thresholds: [$($threshold:expr),*],)?
        collectors: [$($collector:ident),*],
        $(metrics: { $($metric:tt)* },)?
        labels: $labels:ident,
        prevention: $prevention:literal,
        detector: $detector:expr,
    ) => {
        $crate::report::metrics! { $($($metric)*)? }

        pub const DIAGNOSIS: $crate::diagnosis::Diagnosis = $crate::diagnosis::Diagnosis {
            kind: $crate::report::Kind::$kind,
            causes: &[$($(Cause::$cause.into_str()),*)?],
            thresholds: &[$($($threshold),*)?],
            collectors: &[$($crate::sample::Collector::$collector),*],
            metrics: METRICS,
            labels: $crate::diagnosis::LabelBounds::$labels,
            prevention: $prevention,
            detector: || Box::new($detector),
        };
        $(
            $crate::names::named_enum! {
                #[strum(const_into_str)]
                #[allow(clippy::enum_variant_names)]
                pub enum Cause { $($cause),* }
            }

            impl Cause {
                pub fn name(self) -> $crate::report::CauseName { $crate::report::CauseName(self.into_str().into()) }
            }
        )?
    };
}
pub(crate) use diagnosis;

/// It may remember earlier polls, and is made anew when the server restarts or is replaced.
pub trait Detector: Send {
    /// Adds its findings, worst first.
    fn observe(&mut self, context: &Context<'_>, out: &mut Output);
}

impl<F: FnMut(&Context<'_>, &mut Output) + Send> Detector for F {
    fn observe(&mut self, context: &Context<'_>, out: &mut Output) {
        self(context, out);
    }
}

/// Each detector gets an empty one, so that none can depend on another.
#[derive(Default)]
pub struct Output {
    pub findings: Vec<Finding>,
    pub(super) readings: Vec<Reading>,
}

impl Output {
    pub fn add(&mut self, metric: &'static Metric<'_>, labels: &[&str], value: impl Number) {
        let labels = labels.iter().map(|&label| label.to_owned()).collect();
        (self.readings).extend(value.value().map(|value| (metric, labels, value)));
    }
}
