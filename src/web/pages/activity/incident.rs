//! What was running, as a section of an incident's page.

use std::time::SystemTime;

use maud::{Markup, html};

use super::{GIST_CHARACTERS, Site, View, groups, words};
use crate::activity::WhatRan;

pub async fn what_ran(site: &Site, target: &str, span: (SystemTime, SystemTime)) -> Markup {
    let (links, ran) = (
        &site.links,
        site.fleet.activity.what_ran(target, span).await,
    );
    html! {
        section #running {
            link rel="stylesheet" href=(links.to("/assets/activity.css"));
            h2 { "What was running" }
            p { (ran.gist()) " " a href={ (links.activity(target)) "?" (ran.request.query_string()) } { "See this span's activity" } }
            div.running {
                @for activity in ran.answers.iter().flatten().filter(|activity| !activity.groups.is_empty()) {
                    @let request = &ran.request.clone().grouped_by(activity.by);
                    @let view = View { links, target, request, activity };
                    div {
                        h3 { (words::name(activity.by.into())) }
                        ol {
                            @for group in WhatRan::largest(activity) {
                                li { span.aside { (activity.share(group)) } a href=(view.narrowed(&group.key)) { (groups::label(group, 2 * GIST_CHARACTERS)) } }
                            }
                        }
                    }
                }
            }
        }
    }
}
