//! Links among the pages and into the source. Those to other sites are not followed.

use std::path::Path;

use crate::{assert_none, files, path, read};

/// The lines outside code blocks.
fn prose(page: &str) -> impl Iterator<Item = &str> {
    page.split("```").step_by(2).flat_map(str::lines)
}

fn links(page: &str) -> impl Iterator<Item = &str> {
    prose(page)
        .flat_map(|line| line.split("](").skip(1))
        .filter_map(|rest| Some(rest.split_once(')')?.0))
        .filter(|link| !link.contains("://"))
}

/// As GitHub makes them from headings.
fn anchors(page: &str) -> impl Iterator<Item = String> {
    let headings = prose(page).filter(|line| line.starts_with('#'));
    headings.map(|heading| {
        let mut anchor = heading.trim_start_matches('#').trim().to_lowercase();
        anchor.retain(|c| c.is_alphanumeric() || " -_".contains(c));
        anchor.replace(' ', "-")
    })
}

fn leads_somewhere(page: &Path, link: &str) -> bool {
    let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
    let file = match file {
        "" => path(page),
        _ => path(page).with_file_name(file),
    };
    file.exists() && (anchor.is_empty() || anchors(&read(file)).any(|found| found == anchor))
}

#[test]
fn no_link_is_broken() {
    let mut faults = Vec::new();
    for page in [files("docs", "md"), files(".", "md")].concat() {
        for link in links(&read(&page)).filter(|link| !leads_somewhere(&page, link)) {
            faults.push(format!("{}: {link}", page.display()));
        }
    }
    assert_none(&faults);
}

#[test]
fn the_readme_lists_every_page() {
    let readme = read("README.md");
    let unlisted: Vec<_> = (files("docs", "md").iter())
        .map(|page| page.display().to_string())
        .filter(|page| !links(&readme).any(|link| link == page))
        .collect();
    assert_none(&unlisted);
}

#[test]
fn a_broken_link_is_told_from_a_sound_one() {
    let page = Path::new("docs/runbook.md");
    assert!(leads_somewhere(page, "settings.md#thresholds"));
    assert!(leads_somewhere(page, "#dbtriagedown"));
    assert!(!leads_somewhere(page, "settings.md#dbtriagedown"));
    assert!(!leads_somewhere(page, "README.md"));
}
