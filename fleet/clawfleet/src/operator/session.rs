//! Finding the hub, and the options that every command shares.

use std::fmt::Display;
use std::fs::File;
use std::io::Read;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use clawfleet_hub::control::settings::ListCurrencies;
use clawfleet_hub::http::client::Client;
use clawfleet_hub::{Done, ErrorKind, Operation};
use clawfleet_protocol::money::Currency;
use serde::Serialize;
use serde_json::Value;

use super::output::{self, note, say};

const HEADING: &str = "The hub";
const MAX_TOKEN_FILE_BYTES: u64 = 4096;
const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LAST_PAUSE: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
pub struct Connection {
    /// Its address
    #[arg(long, global = true, env = "CLAWFLEET_HUB", default_value = "http://127.0.0.1:8750")]
    #[arg(value_name = "URL", help_heading = HEADING)]
    hub: String,
    /// Your token. Other users of this machine can see a command line, so prefer the variable or a file
    #[arg(long, global = true, env = "CLAWFLEET_TOKEN", hide_env_values = true, help_heading = HEADING)]
    token: Option<String>,
    /// A file that holds your token, such as the hub's admin.token. It wins over --token
    #[arg(long, global = true, value_name = "FILE", help_heading = HEADING)]
    token_file: Option<PathBuf>,
}

impl std::fmt::Debug for Connection {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Connection").field("hub", &self.hub).finish_non_exhaustive()
    }
}

impl Connection {
    /// For a command that also works without a hub, which it does when there is no token.
    pub fn client_if_any(&self) -> Result<Option<Client>> {
        let has_token = self.token_file.is_some() || self.token.as_ref().is_some_and(|token| !token.is_empty());
        has_token.then(|| self.client()).transpose()
    }

    pub fn client(&self) -> Result<Client> {
        let token = match (&self.token_file, &self.token) {
            (Some(path), _) => {
                let mut text = String::new();
                let read = File::open(path).and_then(|file| file.take(MAX_TOKEN_FILE_BYTES).read_to_string(&mut text));
                read.with_context(|| format!("cannot read a token from {}", path.display()))?;
                text.trim_start_matches('\u{feff}').to_owned()
            }
            (None, Some(token)) if !token.is_empty() => token.clone(),
            (None, _) => bail!(
                "there is no token; set CLAWFLEET_TOKEN, or give --token-file. A new hub writes its first token to admin.token in its folder"
            ),
        };
        Ok(Client::new(&self.hub, &token)?)
    }
}

/// A command that only reads, with its own arguments.
#[derive(Debug, clap::Args)]
#[group(skip)]
pub struct Reading<A: clap::Args> {
    #[command(flatten)]
    args: A,
    /// Print the result as JSON
    #[arg(long, global = true)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

impl<A: clap::Args> Reading<A> {
    pub fn run(self, command: impl FnOnce(A, &Session) -> Result<()>) -> Result<()> {
        let url = self.connection.hub.trim().trim_end_matches('/').to_owned();
        command(self.args, &Session { client: self.connection.client()?, url, is_json: self.json, is_dry: false })
    }
}

/// A command that may change something, with its own arguments.
#[derive(Debug, clap::Args)]
#[group(skip)]
pub struct Changing<A: clap::Args> {
    #[command(flatten)]
    reading: Reading<A>,
    /// Show what it would do, and change nothing
    #[arg(long, global = true)]
    dry_run: bool,
}

impl<A: clap::Args> Changing<A> {
    /// For a command of a group that needs no hub: its arguments, and whether `--json` and `--dry-run` were given.
    pub fn without_hub(&self) -> (&A, bool, bool) {
        (&self.reading.args, self.reading.json, self.dry_run)
    }

    pub fn run(self, command: impl FnOnce(A, &Session) -> Result<()>) -> Result<()> {
        self.reading.run(|args, session| command(args, &Session { is_dry: self.dry_run, ..session.clone() }))
    }
}

#[derive(Clone, Debug)]
pub struct Session {
    client: Client,
    /// The hub's, with no slash at its end.
    pub url: String,
    pub is_json: bool,
    pub is_dry: bool,
}

impl Session {
    pub fn get<O: Operation>(&self, operation: &O) -> Result<O::Output> {
        Ok(self.client.run(operation)?)
    }

    /// Does it, or rehearses it under `--dry-run`.
    pub fn change<O: Operation>(&self, operation: &O) -> Result<O::Output> {
        if !self.is_dry {
            return self.get(operation);
        }
        Ok(self.client.dry_run(operation).inspect(|_| note("This is a dry run: nothing has been changed."))?)
    }

    /// Those in which an amount for `target` may be read. There are none if it has gone, as history's targets do.
    pub fn currencies(&self, target: impl Display) -> Vec<Currency> {
        let codes = target.to_string().parse().ok().and_then(|target| self.get(&ListCurrencies { target }).ok());
        codes.iter().flatten().filter_map(|code| code.parse().ok()).collect()
    }

    /// Prints a result as JSON, or else for people.
    pub fn show<T: Serialize>(&self, result: &T, for_people: impl FnOnce(&T) -> Result<()>) -> Result<()> {
        if !self.is_json {
            return for_people(result);
        }
        if !self.is_dry {
            return output::json(result);
        }
        let mut result = serde_json::to_value(result)?;
        if let Value::Object(fields) = &mut result {
            fields.insert("dry_run".to_owned(), true.into());
        }
        output::json(&result)
    }

    /// Says what was done, or would have been, from such as "added the site".
    pub fn say_done(&self, what: impl Display) -> Result<()> {
        let mut what = what.to_string();
        if self.is_dry {
            what.insert_str(0, "Would have ");
        }
        what.get_mut(..1).into_iter().for_each(str::make_ascii_uppercase);
        say(what + ".")
    }

    /// Makes a change of which there is only to say that it was made.
    pub fn act<O: Operation>(&self, operation: &O, what: impl Display) -> Result<()> {
        self.show(&self.change(operation)?, |_| self.say_done(what))
    }

    /// Prints a new secret alone on stdout, for a script to keep. That of a dry run is worthless, and is not shown.
    pub fn reveal(&self, made: &impl Serialize, secret: &str, what: &str) -> Result<()> {
        if self.is_dry {
            return self.show(&Done {}, |_| self.say_done(format!("made {what}")));
        }
        note(format!("This is {what}. It is shown only now."));
        self.show(made, |_| say(secret))
    }

    /// Asks again and again until `is_over`, or until `timeout`, and returns the last answer. A hub that restarts
    /// meanwhile is waited for.
    pub fn follow<O: Operation>(
        &self,
        operation: &O,
        timeout: Duration,
        mut is_over: impl FnMut(&O::Output) -> bool,
    ) -> Result<O::Output> {
        let (started, mut pause, mut is_lost) = (Instant::now(), FIRST_PAUSE, false);
        loop {
            let is_late = started.elapsed() >= timeout;
            match self.client.run(operation) {
                Ok(answer) if is_over(&answer) || is_late => return Ok(answer),
                Ok(_) => is_lost = false,
                Err(error) if error.kind != ErrorKind::Unavailable || is_late => {
                    return Err(anyhow!(error).context("the hub has it, but how it ended is not known"));
                }
                Err(error) if !std::mem::replace(&mut is_lost, true) => note(format!("{error}; trying again")),
                Err(_) => {}
            }
            std::thread::sleep(pause);
            pause = LAST_PAUSE.min(pause * 3 / 2);
        }
    }
}

/// Which part of a list that runs from the newest.
#[derive(Clone, Copy, Debug, clap::Args)]
pub struct Page {
    /// The most rows, up to 10,000
    #[arg(long, default_value_t = Page::default().limit, value_name = "ROWS")]
    pub limit: u32,
    /// Only rows with a lower number than this
    #[arg(long, value_name = "NUMBER")]
    pub before: Option<i64>,
}

impl Page {
    /// So that nobody takes a full page for the whole list.
    pub fn point_on(self, mut numbers: impl Iterator<Item = i64>) {
        if let Some(last) = numbers.nth((self.limit as usize).saturating_sub(1)) {
            note(format!("There may be older ones: add --before {last}, or raise --limit."));
        }
    }
}

impl Default for Page {
    fn default() -> Self {
        Self { limit: 50, before: None }
    }
}

/// A command with commands of its own. With none of them, it lists.
#[derive(Debug, clap::Args)]
#[group(skip)]
pub struct Group<A: clap::Subcommand> {
    #[command(subcommand)]
    pub action: Option<A>,
}

/// A [`Group`] whose list can be narrowed.
#[derive(Debug, clap::Args)]
#[group(skip)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Listing<A: clap::Subcommand, F: clap::Args> {
    #[command(subcommand)]
    pub action: Option<A>,
    #[command(flatten)]
    pub filter: F,
}
