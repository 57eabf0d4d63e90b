//! Headless Chromium, through as much of WebDriver as the console's tests need.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{Daemon, TIMEOUT, free_port, wait_for};

/// It has no business with any host but the hub under test.
const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
                     --disable-component-update --disable-sync --disable-dev-shm-usage";

#[derive(Debug)]
pub struct Browser {
    agent: ureq::Agent,
    session: String,
    _driver: Daemon,
    folder: TempDir,
}

impl Browser {
    /// `chromedriver` must be on the path. It finds Chromium by itself.
    #[track_caller]
    pub fn start() -> Self {
        let (port, folder) = (free_port(), tempfile::tempdir().unwrap());
        let _driver = Daemon::spawn(Command::new("chromedriver").arg(format!("--port={port}")));
        let config = ureq::Agent::config_builder().http_status_as_error(false).proxy(None);
        let agent: ureq::Agent = config.timeout_global(Some(TIMEOUT)).build().into();
        wait_for("chromedriver to listen", || agent.get(format!("http://127.0.0.1:{port}/status")).call().ok());

        let mut args: Vec<_> = FLAGS.split_whitespace().map(str::to_owned).collect();
        args.push(format!("--user-data-dir={}", folder.path().join("profile").display()));
        // Chromium does not start as root with its sandbox.
        args.extend(rustix::process::geteuid().is_root().then(|| "--no-sandbox".to_owned()));
        let options = json!({"args": args, "prefs": {"download.default_directory": folder.path(), "intl.accept_languages": "en"}});
        let wanted = json!({"goog:chromeOptions": options, "goog:loggingPrefs": {"browser": "WARNING"}});
        let mut browser = Self { agent, session: format!("http://127.0.0.1:{port}/session"), _driver, folder };
        let made = browser.ask("", json!({"capabilities": {"alwaysMatch": wanted}})).unwrap();
        browser.session += &format!("/{}", made["sessionId"].as_str().unwrap());
        browser
    }

    fn ask(&self, path: &str, body: Value) -> Result<Value, Value> {
        let mut response = self.agent.post(format!("{}{path}", self.session)).send(body.to_string()).unwrap();
        let mut answer: Value = serde_json::from_str(&response.body_mut().read_to_string().unwrap()).unwrap();
        if response.status().is_success() { Ok(answer["value"].take()) } else { Err(answer) }
    }

    #[track_caller]
    pub fn open(&self, url: &str) {
        self.ask("/url", json!({"url": url})).unwrap();
    }

    #[track_caller]
    pub fn resize(&self, width: u32, height: u32) {
        let params = json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        self.ask("/goog/cdp/execute", json!({"cmd": "Emulation.setDeviceMetricsOverride", "params": params})).unwrap();
    }

    /// Makes every answer take this long, as on a bad mobile link.
    #[track_caller]
    pub fn add_latency(&self, millis: u32) {
        let conditions = json!({"latency": millis, "throughput": 1 << 20});
        self.ask("/chromium/network_conditions", json!({"network_conditions": conditions})).unwrap();
    }

    /// Makes every request fail, until [`Self::add_latency`].
    #[track_caller]
    pub fn go_offline(&self) {
        let conditions = json!({"offline": true, "latency": 0, "throughput": 0});
        self.ask("/chromium/network_conditions", json!({"network_conditions": conditions})).unwrap();
    }

    #[track_caller]
    pub fn back(&self) {
        self.ask("/back", json!({})).unwrap();
    }

    #[track_caller]
    pub fn reload(&self) {
        self.ask("/refresh", json!({})).unwrap();
    }

    /// Waits until the element is there and takes the action. A live part may be replaced between the two.
    #[track_caller]
    fn act(&self, selector: &str, action: &str, body: &Value) {
        wait_for(&format!("{selector} to take a {action}"), || {
            let found = self.ask("/element", json!({"using": "css selector", "value": selector})).ok()?;
            let id = found.as_object()?.values().next()?.as_str()?;
            self.ask(&format!("/element/{id}/{action}"), body.clone()).ok()
        });
    }

    #[track_caller]
    pub fn click(&self, selector: &str) {
        // WebDriver does not scroll an element out from under a bar that is fixed to the window.
        let scroll = format!("!document.querySelector({}).scrollIntoView({{block: 'nearest'}})", json!(selector));
        wait_for(&format!("{selector} to be there"), || self.evaluate(&scroll).as_bool());
        self.act(selector, "click", &json!({}));
    }

    /// Replaces what the field of this name holds. A line break presses Enter.
    #[track_caller]
    pub fn fill(&self, name: &str, text: &str) {
        let selector = format!("input[name='{name}']");
        self.act(&selector, "clear", &json!({}));
        self.act(&selector, "value", &json!({"text": text}));
    }

    #[track_caller]
    pub fn choose_file(&self, file: &Path) {
        self.act("input[type=file]", "value", &json!({"text": file}));
    }

    /// The value of an expression on the page, or `null` while a page is loading.
    pub fn evaluate(&self, expression: &str) -> Value {
        self.ask("/execute/sync", json!({"script": format!("return {expression}"), "args": []})).unwrap_or_default()
    }

    /// Waits until the page shows this text.
    #[track_caller]
    pub fn see(&self, text: &str) {
        let shows = || {
            self.evaluate("document.readyState == 'complete' && document.body.innerText")
                .as_str()?
                .contains(text)
                .then_some(())
        };
        wait_for(&format!("the page to show {text:?}"), shows);
    }

    /// Waits for a downloaded file whose name ends so.
    #[track_caller]
    pub fn downloaded(&self, ending: &str) -> PathBuf {
        let files = || self.folder.path().read_dir().unwrap().flatten().map(|file| file.path());
        let is_whole = |path: &PathBuf| {
            path.to_string_lossy().ends_with(ending) && path.metadata().is_ok_and(|file| file.len() > 0)
        };
        wait_for("the download", || files().find(is_whole))
    }

    /// Warnings and errors since this was last asked. A breach of the content policy is one.
    #[track_caller]
    pub fn warnings(&self) -> Vec<String> {
        let lines = self.ask("/se/log", json!({"type": "browser"})).unwrap();
        lines.as_array().unwrap().iter().map(|line| line["message"].as_str().unwrap().to_owned()).collect()
    }

    /// Holds a key down for this long, wherever the focus is. WebDriver has a character for each special key.
    #[track_caller]
    pub fn press(&self, key: char, millis: u64) {
        let [down, up] = ["keyDown", "keyUp"].map(|kind| json!({"type": kind, "value": key}));
        let actions = [down, json!({"type": "pause", "duration": millis}), up];
        self.ask("/actions", json!({"actions": [{"type": "key", "id": "keyboard", "actions": actions}]})).unwrap();
    }
}

impl Drop for Browser {
    /// Chromium would outlive a driver that is only killed.
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("the browser was showing: {}", self.evaluate("location.href + ' ' + document.body.innerText"));
        }
        _ = self.agent.delete(&self.session).call();
    }
}
