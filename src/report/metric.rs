//! A metric's declaration, and one of its series.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MetricType {
    Gauge,
    Counter,
    /// A counter whose series appear when they first have something to count.
    LateCounter,
}

/// Its texts are borrowed, so that one can be made at run time too.
#[derive(Clone, Copy, Debug)]
pub struct Metric<'a> {
    pub prefix: &'a str,
    pub name: &'a str,
    pub kind: MetricType,
    /// Besides `target` and the target's own.
    pub labels: &'a [&'a str],
    pub help: &'a str,
}

/// Declares a constant for each of our own metrics, and `METRICS` as the list of them.
macro_rules! metrics {
    ($($constant:ident: $kind:ident $name:literal $labels:tt $help:literal;)*) => {
        $(const $constant: $crate::report::Metric<'static> = $crate::report::Metric {
            prefix: "dbtriage_", name: $name, kind: $crate::report::MetricType::$kind, labels: &$labels, help: $help,
        };)*
        pub const METRICS: &[$crate::report::Metric<'static>] = &[$($constant),*];
    };
}
pub(crate) use metrics;

/// A series that a diagnosis adds to its report.
pub type Reading = (&'static Metric<'static>, Vec<String>, f64);

/// What a series can be given. What cannot be told is `None`, and makes no series.
pub trait Number {
    fn value(self) -> Option<f64>;
}

macro_rules! numbers {
    ($($type:ty),*) => {$(impl Number for $type {
        fn value(self) -> Option<f64> { Some(self as f64).filter(|value| value.is_finite()) }
    })*};
}
numbers!(f64, u64, usize, u8);

impl<N: Number> Number for Option<N> {
    fn value(self) -> Option<f64> {
        self?.value()
    }
}
