//! The pages, in Chromium.

use crate::harness::browser::*;
use crate::harness::*;

/// Each would leave an element of the class `x` if it were taken as markup.
const APPLICATION: &str = "\"><img class=x src=x onerror=alert(1)>";
const TABLE: &str = "<b class=x>&lt;";
const NOTE: &str = "</code><script class=x>alert(2)</script>";
const ODD_TARGET: &str = "eu/1?#% <i class=x>";

const PREFIX: &str = "/ops/db";

async fn start_under_prefix(config: &Config) -> Daemon {
    let folder = Folder::new("dbtriage");
    let mut command = dbtriage();
    command
        .args(["serve", "--config.file"])
        .arg(folder.write("dbtriage.toml", config.to_string()))
        .arg(format!(
            "--web.external-url=https://{UNTRUSTED_HOST}{PREFIX}/"
        ));
    Daemon::spawn(&mut command, folder).await
}

/// What must hold of every page, on every screen.
pub async fn inspect(browser: &Browser, name: &str) {
    for (screen, scheme) in [
        (SMALL_PHONE, "light"),
        (PHONE, "dark"),
        (PHONE, "light"),
        (LAPTOP, "dark"),
        (LAPTOP, "light"),
    ] {
        browser.show_on(screen, scheme).await;
        let width = browser.evaluate("html", "all[0].scrollWidth").await;
        assert_eq!(width, screen.width, "{name} scrolls sideways");
        let red = browser
            .evaluate(
                "body",
                r"+getComputedStyle(all[0]).backgroundColor.match(/\d+/)",
            )
            .await;
        assert_eq!(red.as_u64() < Some(128), scheme == "dark", "{name}");
        // Last, because a screenshot puts the window back to its own size.
        browser
            .photograph(&format!("{name}-{}-{scheme}", screen.name))
            .await;
    }
    browser.show_on(LAPTOP, "light").await;
    assert_eq!(
        browser.evaluate(".x", "all.length").await,
        0,
        "text became markup in {name}"
    );
    let errors = browser.errors().await;
    assert!(errors.is_empty(), "{name}: {errors:#?}");
}

async fn assert_links_keep_the_prefix(browser: &Browser) {
    let strays = format!(
        "all.map(e => e.href ?? e.action ?? e.src).filter(url => !url.startsWith(origin + '{PREFIX}/'))"
    );
    assert_eq!(
        browser
            .evaluate("[href]:not([href^='#']), [src], [action]", &strays)
            .await,
        serde_json::json!([])
    );
}

drill!(the_first_screen_ends_a_pile_up, postgres_18);
async fn the_first_screen_ends_a_pile_up(server: &Server) {
    server.create_orders().await;
    let (daemon, browser) = (Daemon::watch(server).await, Browser::start().await);
    browser
        .open(&daemon.url(&format!("/targets/{TARGET}")))
        .await;
    browser.until_text("#tree", "No session waits").await;

    let mut scene = PileUp::stage(server, 20).await;
    browser.until_text(".crowd .count", "20 sessions").await;
    browser
        .until_text("article h2", &server.object("orders"))
        .await;
    let root = format!("checkout session {}", scene.holder.id());
    assert_eq!(browser.texts("article .who").await, [root.as_str()]);
    browser.until_text(".tree > li > .root", &root).await;
    browser
        .until_text(".tree > li > ul > li > .node", "ALTER TABLE")
        .await;
    browser
        .until_text(".tree > li > ul > li > ul > li > .crowd", "storefront")
        .await;
    assert_eq!(browser.texts(".node").await.len(), 3);
    browser
        .until_text("#charts .key[data-layer=metadata]", "peak 21")
        .await;
    browser
        .until_text("#connections tbody tr:first-child", "storefront")
        .await;
    for screen in [PHONE, LAPTOP] {
        browser.show_on(screen, "light").await;
        let in_view = "all[0].getBoundingClientRect().bottom <= innerHeight";
        assert_eq!(browser.evaluate(".copy", in_view).await, true, "{screen:?}");
    }
    inspect(&browser, "pile-up").await;

    // By keyboard alone. The focus and an open fold outlast an update.
    browser
        .evaluate("article .evidence", "all[0].open = true")
        .await;
    eventually("the focus to reach a copy button", async || {
        browser.press(&[TAB]).await;
        let focused = browser.texts(":focus").await;
        ensure(focused == ["Copy"], focused)
    })
    .await;
    let before = browser.texts("article .summary").await;
    eventually("an update", async || {
        ensure(browser.texts("article .summary").await != before, &before)
    })
    .await;
    assert_eq!(
        browser.evaluate("article .evidence", "all[0].open").await,
        true
    );
    browser.press(&[ENTER]).await;
    let sql = eventually("the copy", async || {
        let pasted = browser.clipboard().await;
        ensure(!pasted.is_empty(), "nothing").map(|()| pasted)
    })
    .await;

    server.run(&sql).await;
    assert_eq!(scene.migration.finish().await.unwrap_err().code, "57014");
    browser.until_text("#tree", "No session waits").await;
}

drill!(
    markup_stays_text_from_the_alert_to_the_post_mortem,
    both_engines
);
async fn markup_stays_text_from_the_alert_to_the_post_mortem(server: &Server) {
    let table = server.pick(format!("\"{TABLE}\""), format!("`{TABLE}`"));
    let mut holder = server.session(APPLICATION).await;
    holder.run(&format!("CREATE TABLE {table} (id INT PRIMARY KEY, note TEXT); INSERT INTO {table} VALUES (1, '')")).await;
    let config = Config::quick()
        .set("statement_text", "full")
        .target(ODD_TARGET, &server.url());
    let (daemon, browser) = (start_under_prefix(&config).await, Browser::start().await);
    let site = format!(
        "http://{}{PREFIX}",
        daemon.address().replace("127.0.0.1", UNTRUSTED_HOST)
    );

    // Three layers under one root.
    let advisory = server.pick(
        "SELECT pg_advisory_lock(7)",
        "SELECT GET_LOCK('nightly', 600)",
    );
    let update = format!(
        "UPDATE {table} SET note = '{NOTE}\u{202e}{}' WHERE id = 1",
        "w".repeat(200)
    );
    holder.run(&format!("{advisory}; BEGIN")).await;
    holder.run(&update).await;
    let mut waiters = Vec::new();
    for (application, sql) in [
        ("refunds", &*update),
        ("cron", advisory),
        ("migration", &format!("ALTER TABLE {table} ADD c INT")),
    ] {
        let mut waiter = server.session(application).await;
        waiter.start_blocked(sql).await;
        waiters.push(waiter);
    }
    let name = format!("markup-{}", server.kind().name());
    browser.open(&site).await;
    browser.until_text("article .who", APPLICATION).await;
    assert_links_keep_the_prefix(&browser).await;
    browser.click("tbody a").await;
    browser.until_text("h1", ODD_TARGET).await;
    for (layer, application) in [
        ("row", "refunds"),
        ("advisory", "cron"),
        ("metadata", "migration"),
    ] {
        browser
            .until_text(&format!(".tree [data-layer={layer}] > .node"), application)
            .await;
    }
    let lines = "new Set(all.map(e => getComputedStyle(e, '::before').borderLeftStyle)).size";
    assert_eq!(browser.evaluate(".tree [data-layer]", lines).await, 3);
    browser.until_text("article h2", TABLE).await;
    browser
        .until_text(".root", &format!("{NOTE}\\u{{202e}}"))
        .await;
    assert_links_keep_the_prefix(&browser).await;
    inspect(&browser, &name).await;

    // Where an alert leads. The browser keeps its clipboard API from this host.
    let target: String = url::form_urlencoded::byte_serialize(ODD_TARGET.as_bytes()).collect();
    browser
        .open(&format!(
            "{site}/incidents?target={target}&kind=row_lock_queue"
        ))
        .await;
    browser.until_text("article .who", APPLICATION).await;
    assert_eq!(browser.texts("tbody a").await, ["Row lock queue"]);
    assert_links_keep_the_prefix(&browser).await;
    inspect(&browser, &format!("{name}-incidents")).await;
    assert_eq!(browser.evaluate("html", "isSecureContext").await, false);
    browser.click(".copy").await;
    server.run(&browser.clipboard().await).await;
    assert!(holder.try_run("SELECT 1").await.is_err());
    browser.until_text("tbody .badge", "resolved").await;

    browser.click("tbody a").await;
    browser
        .until_text(".root", &format!("{APPLICATION} session {}", holder.id()))
        .await;
    browser
        .until_text("#waiters .key[data-layer=row]", "peak 1")
        .await;
    assert!(
        browser.texts(".copy").await.is_empty(),
        "a closed incident offers to end a session"
    );
    assert_links_keep_the_prefix(&browser).await;
    inspect(&browser, &format!("{name}-incident")).await;
    let download = browser.evaluate("a[download]", "all[0].pathname").await;
    let post_mortem = daemon.get(download.as_str().unwrap()).await.ok();
    assert!(
        post_mortem.contains(&format!("session {}", holder.id())),
        "{post_mortem}"
    );
}

drill!(an_incident_shows_the_tree_of_each_recorded_moment, mariadb);
async fn an_incident_shows_the_tree_of_each_recorded_moment(server: &Server) {
    server.create_orders().await;
    let (daemon, browser) = (Daemon::watch(server).await, Browser::start().await);
    let mut scene = PileUp::stage(server, 0).await;
    browser
        .open(&daemon.url("/incidents?kind=metadata_lock_queue"))
        .await;
    browser.until_text("tbody a", "Metadata lock queue").await;
    browser.click("tbody a").await;
    browser.until_text(".root", "1 behind it").await;

    for _ in 0..8 {
        let mut reader = server.session("storefront").await;
        reader.start("SELECT note FROM orders WHERE id = 3");
        scene.readers.push(reader);
    }
    browser.until_text(".root", "9 behind it").await;
    scene.release().await;
    browser.until_text(".heading .badge", "resolved").await;
    inspect(&browser, "incident").await;

    browser.click(".moments a").await;
    browser.until_text(".root", "1 behind it").await;
    assert_eq!(
        browser
            .texts(".moments :first-child[aria-current]")
            .await
            .len(),
        1
    );
}

drill!(
    the_worst_of_500_targets_comes_first_and_old_news_says_so,
    postgres_18
);
async fn the_worst_of_500_targets_comes_first_and_old_news_says_so(server: &Server) {
    server.create_orders().await;
    let scene = PileUp::stage(server, 5).await;
    let closed = Port::free();
    let config = (1..500).fold(Config::quick().set("interval", "5s"), |config, number| {
        config.target(
            &format!("shard-{number:03}"),
            &format!("mysql://monitor@127.0.0.1:{closed}"),
        )
    });
    let daemon = Daemon::start(
        &config
            .target("zebra", &server.url())
            .with("labels.team", "Payments"),
    )
    .await;
    let browser = Browser::start().await;
    browser.open(&daemon.url("/")).await;
    browser.until_text(".heading", "1 critical, 499 down").await;
    browser
        .until_text("article .who", &format!("session {}", scene.holder.id()))
        .await;
    let names = browser.texts("tbody th a").await;
    assert_eq!((names.len(), names[0].as_str()), (500, "zebra"));

    browser.open(&daemon.url("/?q=shard-00")).await;
    assert_eq!(browser.texts("tbody th a").await.len(), 9);
    inspect(&browser, "targets").await;
    browser.open(&daemon.url("/?q=payments")).await;
    assert_eq!(browser.texts("tbody th a").await, ["zebra"]);

    daemon.process.signal("STOP");
    browser.until_text("#stale", "Stale").await;
    assert!(browser.texts(".copy").await.is_empty());
    assert_eq!(
        browser.evaluate("html", "document.title").await,
        "Stale · dbtriage"
    );
    browser.photograph("stale").await;
    daemon.process.signal("CONT");
    browser.until_text(".copy", "Copy").await;
    assert!(browser.texts("#stale").await.is_empty());
    assert_eq!(
        browser.evaluate("html", "document.title").await,
        "1 critical · dbtriage"
    );

    browser
        .open(&daemon.url("/runbook#dbtriagerowlockqueue"))
        .await;
    assert_eq!(browser.texts(":target").await, ["DbtriageRowLockQueue"]);
    assert_eq!(
        browser
            .evaluate("main a:not([href^='#'])", "all.length")
            .await,
        0
    );
    inspect(&browser, "runbook").await;
}

#[test]
fn pages_forbid_foreign_content_and_name_mistakes() {
    block_on(async {
        let closed = Port::free();
        let config = Config::quick().target(
            TARGET,
            &format!("postgres://monitor:s3cret@127.0.0.1:{closed}"),
        );
        let daemon = start_under_prefix(&config).await;
        let agent: ureq::Agent = ureq::Agent::config_builder()
            .proxy(None)
            .http_status_as_error(false)
            .build()
            .into();
        for (path, status, says) in [
            ("/", 200, "1 down"),
            ("/targets/db", 200, "connection refused"),
            ("/targets/absent", 404, "No configured target"),
            ("/incidents?target=&kind=&since=&until=", 200, "Incidents"),
            ("/incidents?kind=%3Cx%3E", 400, "kind"),
            ("/incidents?target=absent", 400, "none named absent"),
            ("/incidents?targte=db", 400, "<form"),
            ("/?q=a&q=b", 400, "gives a parameter twice"),
            ("/targets/%ff", 400, "not UTF-8"),
            ("/incidents/absent", 404, "No incident has that id"),
            ("/incidents/absent?at=noon", 400, "must be a time"),
            ("/absent", 404, "Nothing is served"),
        ] {
            // A proxy may or may not strip the prefix.
            for url in [daemon.url(path), daemon.url(&format!("{PREFIX}{path}"))] {
                let mut reply = agent.get(&url).call().unwrap();
                let page = reply.body_mut().read_to_string().unwrap();
                assert_eq!(reply.status(), status, "{url}: {page}");
                assert!(
                    page.contains(says) && !page.contains("s3cret") && !page.contains("<x>"),
                    "{url}: {page}"
                );
                let policy = reply.headers()["content-security-policy"].to_str().unwrap();
                assert!(
                    policy.starts_with("default-src 'none'") && !policy.contains("unsafe"),
                    "{policy}"
                );
            }
        }
        assert_eq!(
            agent
                .post(daemon.url("/targets/db"))
                .send_empty()
                .unwrap()
                .status(),
            405
        );
        let url = format!("https://{UNTRUSTED_HOST}{PREFIX}");
        daemon
            .until_metric("web_info", &[("external_url", &url)], 1.0)
            .await;
    });
}
