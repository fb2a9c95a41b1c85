//! Mean active sessions as stacked steps. It is drawn here, so it needs no script, and its areas are links.

use std::fmt::Write;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use maud::{Markup, html};

use super::{View, words};
use crate::activity::{Activity, Point};
use crate::human;
use crate::incident::Incident;
use crate::report::OTHER;
use crate::store::unix_seconds;

const WIDTH: f64 = 1200.0;
const HEIGHT: f64 = 400.0;
const INKS: usize = 8;
/// With more cores than this many times the peak, their line would flatten the load.
const MAX_CORES_PER_PEAK: f64 = 10.0;
const MAX_TIME_TICKS: u64 = 6;
const TICK_SECONDS: [u64; 16] = [
    1, 5, 10, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200, 86_400,
];
const READOUT_CHARACTERS: usize = 60;

/// The groups that have a colour of their own, which are those that the series tells apart.
fn layers(activity: &Activity) -> impl Iterator<Item = &str> {
    let keys = activity.groups.iter().map(|group| group.key.as_str());
    keys.filter(|key| *key != OTHER).take(INKS)
}

pub(super) fn ink(activity: &Activity, key: &str) -> usize {
    layers(activity)
        .position(|layer| layer == key)
        .unwrap_or(INKS)
}

struct Scale {
    since: SystemTime,
    seconds: f64,
    top: f64,
}

impl Scale {
    fn share(&self, at: SystemTime) -> f64 {
        (words::seconds_between(self.since, at) / self.seconds).min(1.0)
    }

    fn x(&self, at: SystemTime) -> f64 {
        (WIDTH * self.share(at)).round()
    }

    fn y(&self, sessions: f64) -> f64 {
        (HEIGHT * (1.0 - sessions / self.top)).round()
    }

    /// The left and right edges of a point's step, once that is moved `later`.
    fn edges(&self, activity: &Activity, point: &Point, later: Duration) -> [f64; 2] {
        [0, activity.step_seconds]
            .map(|seconds| self.x(point.at + later + Duration::from_secs(seconds)))
    }
}

fn percent(share: f64) -> String {
    format!("{:.2}%", 100.0 * share)
}

/// 1, 2 or 5 times a power of ten, of which six at most reach `peak`.
fn level_step(peak: f64) -> f64 {
    let power = 10_f64.powf((peak / 6.0).log10().floor());
    let mut steps = [1.0, 2.0, 5.0].into_iter().map(|digit| digit * power);
    steps
        .find(|step| 6.0 * step >= peak)
        .unwrap_or(10.0 * power)
}

pub(super) fn figure(view: &View<'_>, cores: Option<u32>, incidents: &[Incident]) -> Markup {
    let (activity, (since, until)) = (view.activity, view.drawn());
    let earlier = activity.compared.as_deref();
    let points = activity
        .series
        .iter()
        .chain(earlier.iter().flat_map(|earlier| &earlier.series));
    let peak = points
        .filter_map(|point| point.mean_active_sessions)
        .fold(0.0, f64::max);
    let peak = if peak > 0.0 { peak.max(0.04) } else { 1.0 };
    let core_line = cores
        .map(f64::from)
        .filter(|cores| *cores <= MAX_CORES_PER_PEAK * peak);
    let highest = peak.max(core_line.unwrap_or(0.0)) * 1.02;
    let level_step = level_step(highest);
    let levels = (highest / level_step).ceil();
    let scale = Scale {
        since,
        seconds: words::seconds_between(since, until).max(1.0),
        top: levels * level_step,
    };
    let has_gap = activity
        .series
        .iter()
        .any(|point| point.mean_active_sessions.is_none());
    html! {
        figure.chart.activity {
            figcaption {
                strong { "Mean active sessions" @if let Some(mean) = activity.mean_active_sessions { ": " (format!("{mean:.2}")) } }
                @if let Some(cores) = cores { span.key.cores { (human::count(cores, "core")) @if core_line.is_none() { ", far above" } } }
                @if let Some(earlier) = earlier {
                    span.key.earlier {
                        "from " (words::date_and_clock(earlier.since)) ": "
                        (earlier.mean_active_sessions.map_or("not observed".to_owned(), |mean| format!("{mean:.2}")))
                    }
                }
                @if !incidents.is_empty() { span.key.incident { "incident" } }
                @if has_gap { span.key.gap { "not observed" } }
                span.aside { (activity.coverage()) }
            }
            svg.plot role="img" aria-label="Mean active sessions over time. The table below has the numbers."
                data-since=(unix_seconds(since)) data-until=(unix_seconds(until)) data-link=(view.link(view.request)) data-readouts=(readouts(activity)) {
                @for level in (0..=levels as u32).map(|level| f64::from(level) * level_step) {
                    @let y = percent(1.0 - level / scale.top);
                    line.level x2="100%" y1=(y) y2=(y) {}
                    text.level x="-6" y=(y) { (words::amount(level)) }
                }
                @for (at, label) in time_ticks(since, until) { text.time x=(percent(scale.share(at))) y="100%" dy="16" { (label) } }
                svg viewBox={ "0 0 " (WIDTH) " " (HEIGHT) } preserveAspectRatio="none" {
                    (areas(view, &scale))
                    @if let Some(earlier) = earlier { path.earlier d=(outline(earlier, activity.since, &scale)) {} }
                    @if let Some(cores) = core_line { path.cores d=(format!("M0,{}H{WIDTH}", scale.y(cores))) {} }
                }
                @for incident in incidents {
                    @let [from, to] = <[_; 2]>::from(incident.span()).map(|at| scale.share(at));
                    a href=(view.links.incident(incident.id())) tabindex="-1" {
                        title { (words::title(&incident.worst)) }
                        rect.incident x=(percent(from)) y="-12" width=(percent((to - from).max(0.005))) height="7" rx="2" {}
                    }
                }
            }
            p.aside.hint { "Drag across the chart to choose a span. Click a colour or a row to see only that. Times are UTC." }
        }
    }
}

fn areas(view: &View<'_>, scale: &Scale) -> Markup {
    let activity = view.activity;
    let mut paths: Vec<_> = layers(activity)
        .chain([OTHER])
        .map(|key| (key, String::new()))
        .collect();
    let mut gaps = String::new();
    for point in &activity.series {
        let [left, right] = scale.edges(activity, point, Duration::ZERO);
        if point.mean_active_sessions.is_none() {
            let _ = write!(gaps, "M{left},0H{right}V{HEIGHT}H{left}Z");
        }
        let mut sessions = 0.0;
        for (key, path) in &mut paths {
            if let Some(own) = point.groups.get(*key) {
                let _ = write!(
                    path,
                    "M{left},{}H{right}V{}H{left}Z",
                    scale.y(sessions),
                    scale.y(sessions + own)
                );
                sessions += own;
            }
        }
    }
    html! {
        path.gap d=(gaps) {}
        @for (key, path) in &paths {
            // The grey also holds groups that are not called `other`, so it is no filter.
            a href=[(*key != OTHER).then(|| view.narrowed(key))] tabindex="-1" { path.layer data-ink=(ink(activity, key)) d=(path) {} }
        }
    }
}

/// The earlier span's total, laid over the span that begins at `since`.
fn outline(earlier: &Activity, since: SystemTime, scale: &Scale) -> String {
    let later = since.duration_since(earlier.since).unwrap_or_default();
    let (mut path, mut command) = (String::new(), 'M');
    for point in &earlier.series {
        let [left, right] = scale.edges(earlier, point, later);
        command = match point.mean_active_sessions.filter(|_| left < right) {
            Some(mean) => {
                let _ = write!(path, "{command}{left},{}H{right}", scale.y(mean));
                'L'
            }
            None => 'M',
        };
    }
    path
}

fn time_ticks(since: SystemTime, until: SystemTime) -> impl Iterator<Item = (SystemTime, String)> {
    let [since, until] = [since, until].map(|time| unix_seconds(time).unsigned_abs());
    let shortest = until.saturating_sub(since) / MAX_TIME_TICKS + 1;
    let round = TICK_SECONDS.into_iter().find(|step| *step >= shortest);
    let step = round.unwrap_or_else(|| shortest.next_multiple_of(86_400));
    (since.next_multiple_of(step)..until)
        .step_by(step as usize)
        .map(move |second| {
            let at = UNIX_EPOCH + Duration::from_secs(second);
            let part = match step {
                ..60 => 11..19,
                _ if second % 86_400 == 0 => 5..10,
                _ => 11..16,
            };
            (
                at,
                words::date_and_clock(at)
                    .get(part)
                    .unwrap_or_default()
                    .to_owned(),
            )
        })
}

/// For the script to show under the pointer: the layers' labels, and each step's time, total and layers.
fn readouts(activity: &Activity) -> String {
    let keys: Vec<&str> = layers(activity).chain([OTHER]).collect();
    let label = |key: &&str| {
        let group = activity.groups.iter().find(|group| group.key == *key);
        (
            ink(activity, key),
            human::shortened(
                group.map_or(OTHER, |group| group.label()),
                READOUT_CHARACTERS,
            ),
        )
    };
    let step = |point: &Point| {
        let layers = keys.iter().map(|key| {
            point
                .groups
                .get(*key)
                .map_or(0.0, |mean| human::to_milliseconds(*mean))
        });
        (
            words::date_and_clock(point.at),
            point.mean_active_sessions,
            Vec::from_iter(layers),
        )
    };
    let (labels, steps) = (
        Vec::from_iter(keys.iter().map(label)),
        Vec::from_iter(activity.series.iter().map(step)),
    );
    serde_json::json!({ "labels": labels, "steps": steps }).to_string()
}
