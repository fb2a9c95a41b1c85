//! Debian's Chromium, driven through ChromeDriver's HTTP API.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::{Folder, PATIENCE, Port, Process, ensure, eventually, http, programs};

/// A name for loopback that the browser does not trust, as it would not a daemon on plain HTTP. No other resolves.
pub const UNTRUSTED_HOST: &str = "ops.test";

pub const TAB: &str = "\u{e004}";
pub const ENTER: &str = "\u{e007}";
const CONTROL: &str = "\u{e009}";

/// A viewport, in CSS pixels.
#[derive(Clone, Copy, Debug)]
pub struct Screen {
    pub name: &'static str,
    pub width: u32,
    pub height: u32,
}

pub const LAPTOP: Screen = Screen {
    name: "laptop",
    width: 1280,
    height: 720,
};
pub const PHONE: Screen = Screen {
    name: "phone",
    width: 375,
    height: 740,
};

pub const SMALL_PHONE: Screen = Screen {
    name: "small-phone",
    width: 320,
    height: 568,
};

pub struct Browser {
    session: String,
    _driver: Process,
    _port: Port,
    _folder: Folder,
}

impl Browser {
    /// With a light [`LAPTOP`] screen.
    pub async fn start() -> Browser {
        let (folder, port, debian) = (
            Folder::new("chromium"),
            Port::free(),
            programs::debian_path("chromium", "usr"),
        );
        // The same fonts on every machine, so that the same text fits on a screen.
        let fonts = format!(
            "<fontconfig><dir>{}/share/fonts</dir><cachedir>{}</cachedir>\
             <alias binding='strong'><family>sans</family><prefer><family>Open Sans</family></prefer></alias></fontconfig>",
            debian.display(),
            folder.join("fonts").display(),
        );
        let mut command = programs::debian("chromedriver");
        command
            .arg(format!("--port={port}"))
            .env("FONTCONFIG_FILE", folder.write("fonts.conf", fonts))
            .envs([("HOME", folder.path()), ("TMPDIR", folder.path())]);
        let mut driver = Process::spawn(&mut command, folder.join("chromedriver.log"));
        let status = format!("http://127.0.0.1:{port}/status");
        driver
            .until_ready(async || http::probe(&status).await)
            .await;

        let resolver = format!(
            "--host-resolver-rules=MAP {UNTRUSTED_HOST} 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        );
        let mut arguments = vec![
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--disable-dev-shm-usage",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
            "--hide-scrollbars",
            "--no-first-run",
            "--no-proxy-server",
            &resolver,
        ];
        arguments.extend(programs::is_root().then_some("--no-sandbox"));
        let capabilities = json!({"capabilities": {"alwaysMatch": {
            "goog:chromeOptions": {"binary": debian.join("lib/chromium/chromium"), "args": arguments},
            "goog:loggingPrefs": {"browser": "ALL"},
        }}});
        let sessions = format!("http://127.0.0.1:{port}/session");
        let id = post(sessions.clone(), capabilities).await["sessionId"].take();
        let browser = Browser {
            session: format!("{sessions}/{}", id.as_str().expect("a session id")),
            _driver: driver,
            _port: port,
            _folder: folder,
        };
        browser.show_on(LAPTOP, "light").await;
        browser
    }

    pub async fn open(&self, url: &str) {
        self.call("url", json!({ "url": url })).await;
    }

    /// `scheme` is `light` or `dark`.
    pub async fn show_on(&self, screen: Screen, scheme: &str) {
        let size = json!({"width": screen.width, "height": screen.height, "deviceScaleFactor": 1, "mobile": false});
        let colors = json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]});
        for (method, parameters) in [
            ("Emulation.setDeviceMetricsOverride", size),
            ("Emulation.setEmulatedMedia", colors),
        ] {
            self.call(
                "goog/cdp/execute",
                json!({"cmd": method, "params": parameters}),
            )
            .await;
        }
    }

    /// The value of a JavaScript expression, in which `all` is the array of elements that match `selector`.
    pub async fn evaluate(&self, selector: &str, expression: &str) -> Value {
        let script = format!(
            "const all = [...document.querySelectorAll(arguments[0])]; return {expression}"
        );
        self.call(
            "execute/sync",
            json!({"script": script, "args": [selector]}),
        )
        .await
    }

    /// The text of each visible match.
    pub async fn texts(&self, selector: &str) -> Vec<String> {
        let texts = self.evaluate(
            selector,
            "all.filter(e => e.checkVisibility()).map(e => e.textContent)",
        );
        serde_json::from_value(texts.await).expect("a list of texts")
    }

    /// Waits, without reloading, until a visible match holds `text`.
    pub async fn until_text(&self, selector: &str, text: &str) {
        eventually(&format!("{text:?} in {selector}"), async || {
            let texts = self.texts(selector).await;
            ensure(texts.iter().any(|shown| shown.contains(text)), texts)
        })
        .await;
    }

    /// Clicks the first match with the mouse.
    pub async fn click(&self, selector: &str) {
        let found = self
            .call(
                "element",
                json!({"using": "css selector", "value": selector}),
            )
            .await;
        let id = found
            .as_object()
            .and_then(|found| found.values().next()?.as_str());
        self.call(
            &format!("element/{}/click", id.expect("an element")),
            json!({}),
        )
        .await;
    }

    /// Moves the mouse to `from` in the first match, and drags it to `to`. Both are shares of its width and height.
    pub async fn drag(&self, selector: &str, from: (f64, f64), to: (f64, f64)) {
        let area = self
            .evaluate(selector, "all[0].getBoundingClientRect().toJSON()")
            .await;
        let along = |start: &str, length: &str, share: f64| {
            (area[start].as_f64().unwrap() + share * area[length].as_f64().unwrap()) as i64
        };
        let go = |(x, y)| json!({"type": "pointerMove", "x": along("left", "width", x), "y": along("top", "height", y)});
        let [down, up] =
            ["pointerDown", "pointerUp"].map(|kind| json!({"type": kind, "button": 0}));
        let mouse =
            json!({"type": "pointer", "id": "mouse", "actions": [go(from), down, go(to), up]});
        self.call("actions", json!({ "actions": [mouse] })).await;
    }

    /// Holds the keys down together, and lets go.
    pub async fn press(&self, keys: &[&str]) {
        let strokes = ["keyDown", "keyUp"].map(|kind| {
            keys.iter()
                .map(move |key| json!({"type": kind, "value": key}))
        });
        let strokes: Vec<Value> = strokes.into_iter().flatten().collect();
        self.call(
            "actions",
            json!({"actions": [{"type": "key", "id": "keys", "actions": strokes}]}),
        )
        .await;
    }

    /// What Ctrl+V gives.
    pub async fn clipboard(&self) -> String {
        self.evaluate(
            "body",
            "all[0].appendChild(document.createElement('textarea')).focus()",
        )
        .await;
        self.press(&[CONTROL, "v"]).await;
        let pasted = self
            .evaluate("textarea", "all[0].parentNode.removeChild(all[0]).value")
            .await;
        pasted.as_str().expect("a text").to_owned()
    }

    /// Script errors, failed loads and breaches of the content security policy since the last call.
    pub async fn errors(&self) -> Vec<Value> {
        let log = self.call("se/log", json!({"type": "browser"})).await;
        let entries = log.as_array().expect("a log").iter();
        entries
            .filter(|entry| entry["level"] == "SEVERE")
            .cloned()
            .collect()
    }

    /// Saves the whole page as `NAME.png` in the folder `DBTRIAGE_TEST_SCREENSHOTS`, if that is set.
    pub async fn photograph(&self, name: &str) {
        use base64::prelude::*;
        let Some(folder) = std::env::var_os("DBTRIAGE_TEST_SCREENSHOTS").map(PathBuf::from) else {
            return;
        };
        let reply = http::get(&format!("{}/screenshot/full", self.session))
            .await
            .json();
        let image = BASE64_STANDARD.decode(reply["value"].as_str().expect("an image"));
        std::fs::write(folder.join(format!("{name}.png")), image.expect("base64"))
            .expect("save a screenshot");
    }

    async fn call(&self, command: &str, body: Value) -> Value {
        post(format!("{}/{command}", self.session), body).await
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // Killing the driver alone would leave the browser running until the watchdog ends it.
        let _ = agent().delete(&self.session).call();
    }
}

fn agent() -> ureq::Agent {
    let config = ureq::Agent::config_builder()
        .proxy(None)
        .http_status_as_error(false);
    config.timeout_global(Some(2 * PATIENCE)).build().into()
}

async fn post(url: String, body: Value) -> Value {
    let call = move || {
        let mut reply = agent()
            .post(&url)
            .send(body.to_string())
            .expect("reach ChromeDriver");
        let text = reply
            .body_mut()
            .read_to_string()
            .expect("read ChromeDriver's reply");
        assert!(reply.status().is_success(), "{url} {body}: {text}");
        serde_json::from_str::<Value>(&text).expect("JSON")["value"].take()
    };
    tokio::task::spawn_blocking(call).await.unwrap()
}
