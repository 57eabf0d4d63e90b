//! The demo's cabinet on the twin, which its simulated players share with whoever is at the console.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Error, Result, ensure};
use clawfleet_plugin::hardware::Input;
use clawfleet_twin::{Layout, Mechanism, Spec};
use serde_json::{Value, json};

pub const CONTROLS: [Input; 5] = [Input::Left, Input::Right, Input::Forward, Input::Back, Input::Grab];
/// The simulated players keep away for this long after a visitor's last touch.
const MAKE_WAY: Duration = Duration::from_secs(45);
const ANSWER_WITHIN: Duration = Duration::from_secs(10);

/// The simulated machine. Each of its claws is a cabinet of the fleet, with a daemon of its own.
#[derive(Debug)]
pub struct Twin {
    pub spec: Spec,
    pub claws: Vec<Claw>,
}

#[derive(Debug)]
pub struct Claw {
    pub cabinet: String,
    /// The folder of this claw's daemon.
    pub folder: PathBuf,
    socket: PathBuf,
    touched: Mutex<Option<Instant>>,
    closed: AtomicBool,
}

impl Twin {
    /// `cabinet` is the first claw's id, and `folder` holds each cabinet's folder.
    pub fn new(cabinet: &str, folder: &Path, layout: Layout, mechanism: Mechanism) -> Result<Arc<Self>> {
        let spec = Spec::of_layout(layout).with("cabinet.mechanism", &json!(mechanism)).map_err(Error::msg)?;
        let names = [(cabinet.to_owned(), "twin.sock"), (format!("{cabinet}b"), "second.sock")];
        let claws = names.into_iter().take(if layout == Layout::Single { 1 } else { 2 }).map(|(id, socket)| Claw {
            folder: folder.join(&id),
            socket: folder.join(cabinet).join(socket),
            cabinet: id,
            touched: Mutex::default(),
            closed: AtomicBool::default(),
        });
        Ok(Arc::new(Self { spec, claws: claws.collect() }))
    }

    pub fn claw_of(&self, cabinet: &str) -> Option<usize> {
        self.claws.iter().position(|claw| claw.cabinet == cabinet)
    }

    /// The `[hardware]` keys of one claw's daemon. For the first claw, this also writes the file that they name.
    pub fn prepare_hardware(&self, claw: usize) -> Result<String> {
        let socket = |claw: &Claw| json!(claw.socket);
        if claw > 0 {
            return Ok(format!("plugin = \"twin\"\njoin = {}", socket(&self.claws[claw])));
        }
        std::fs::write(self.claws[0].folder.join("twin.toml"), self.spec.to_toml())?;
        let second = self.claws.get(1).map(|second| format!("second_socket = {}", socket(second))).unwrap_or_default();
        let (socket, seed) = (socket(&self.claws[0]), fastrand::u32(..));
        Ok(format!("plugin = \"twin\"\nfile = \"twin.toml\"\nsocket = {socket}\nseed = {seed}\n{second}"))
    }
}

impl Claw {
    /// Sends one step, and gives its answer.
    pub fn ask(&self, step: &str) -> Result<String> {
        let mut socket = UnixStream::connect(&self.socket).context("the twin is not running")?;
        socket.set_read_timeout(Some(ANSWER_WITHIN))?;
        socket.write_all(format!("{step}\n").as_bytes()).context("the twin has stopped")?;
        let mut answer = String::new();
        BufReader::new(socket).read_line(&mut answer).context("the twin does not answer")?;
        ensure!(answer.ends_with('\n') && !answer.starts_with("error"), "`{step}` was answered with {answer:?}");
        Ok(answer)
    }

    /// A step by a visitor.
    pub fn touch(&self, step: &str) -> Result<()> {
        ensure!(!self.closed.load(Ordering::Relaxed), "the demo is closing");
        *self.touched.lock().unwrap_or_else(PoisonError::into_inner) = Some(Instant::now());
        self.ask(step).map(drop)
    }

    /// No visitor may add to books that are being reconciled.
    pub fn close(&self) {
        self.closed.store(true, Ordering::Relaxed);
    }

    pub fn has_visitor(&self) -> bool {
        self.touched.lock().unwrap_or_else(PoisonError::into_inner).is_some_and(|at| at.elapsed() < MAKE_WAY)
    }

    pub fn frame(&self) -> Result<Value> {
        Ok(serde_json::from_str(&self.ask("frame")?)?)
    }

    pub fn send_player(&self, skill: &str) -> Result<()> {
        // A visitor's browser may have gone with the joystick still pushed.
        CONTROLS.iter().try_for_each(|control| self.ask(&format!("off {control}")).map(drop))?;
        self.ask(&format!("play {skill}")).map(drop)
    }
}
