//! `cabinetd claim`: the first start of a card that `clawfleet card` has prepared.
//!
//! The cabinet makes its own key, and asks the hub for a certificate until a technician has accepted it. The config is
//! written last, so after a power cut at any point the claim simply goes on.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use clawfleet_plugin::hardware::{Device, Display};
use clawfleet_protocol::bytes::Hex;
use clawfleet_protocol::claim::{self, CabinetKey, ClaimAnswer, ClaimRequest, Membership};
use clawfleet_protocol::text::clip;
use ring::rand::SystemRandom;
use ring::signature::{ECDSA_P256_SHA256_ASN1_SIGNING, EcdsaKeyPair, KeyPair};
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::pki_types::pem::PemObject;
use serde::{Deserialize, Serialize};
use ureq::tls::{Certificate, RootCerts, TlsConfig};

use crate::arguments::ConfigArg;
use crate::config::{self, Broker, Config, FleetTable, SYSTEM_AUTHORITIES};
use crate::daemon::uptime;
use crate::{files, logging, text};

const MAX_FILE_BYTES: u64 = 4 << 20;
const MAX_ANSWER_BYTES: u64 = 64 << 10;
const ANSWER_WITHIN: Duration = Duration::from_secs(30);
/// A technician is most likely standing there for this long after the start. Later, the data plan is spared.
const EAGER_FOR: Duration = Duration::from_secs(3600);
const EAGER_PAUSE: Duration = Duration::from_secs(5);
const LATER_PAUSE: Duration = Duration::from_secs(60);
const TICK: Duration = Duration::from_millis(100);

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    config: ConfigArg,
}

/// What `clawfleet card` leaves beside the place of the config.
#[derive(Debug, Serialize, Deserialize)]
pub struct ClaimFile {
    /// An `https://` address.
    pub hub: String,
    pub token: String,
    /// The authority of the hub's certificate in PEM, if that is not a public one.
    pub authority: Option<String>,
    /// The config, without its `id` and its `[fleet]` table.
    pub config: String,
}

impl ClaimFile {
    pub const NAME: &str = "claim.json";
}

/// Why the hub gave no answer, and what the displays show for that.
struct Problem(&'static str, String);

pub fn run(args: &Args) -> Result<()> {
    let (path, folder) = (&args.config.config, config::base_dir(&args.config.config)?);
    ensure!(!path.exists(), "{} exists, so this cabinet has been set up already", path.display());
    let claim_path = folder.join(ClaimFile::NAME);
    let claim: ClaimFile = serde_json::from_str(&text::read(&claim_path, MAX_FILE_BYTES)?)
        .with_context(|| format!("{} is damaged; prepare the card again", claim_path.display()))?;
    let unclaimed = Config::parse(&format!("id = \"unclaimed\"\n{}", claim.config), path)?;
    let mut log = logging::start(unclaimed.log)?;
    log.keep_in(&unclaimed.data_dir)?;

    let request = ClaimRequest { token: claim.token.clone(), key: load_or_make_key(&folder)?, model: model() };
    let membership = wait_for_acceptance(&claim, &request, open_hardware(&unclaimed))?;
    write_config(path, &folder, &claim, &membership)?;
    tracing::info!("the office has accepted this cabinet as {}", membership.id);
    std::fs::remove_file(&claim_path).with_context(|| format!("cannot remove {}", claim_path.display()))
}

/// Opening sets the safe state, which refuses coins. A cabinet whose wiring is not finished can still be claimed.
fn open_hardware(config: &Config) -> Option<Device> {
    let device = config.driver().and_then(|driver| driver.open(&config.hardware, uptime()).map_err(|why| anyhow!(why)));
    device.inspect_err(|error| tracing::warn!("the code cannot be shown on a display: {error:#}")).ok()
}

fn wait_for_acceptance(claim: &ClaimFile, request: &ClaimRequest, mut device: Option<Device>) -> Result<Membership> {
    let (agent, url) = (agent(claim)?, format!("{}/api/v1{}", claim.hub, claim::PATH));
    let (started, mut logged, mut code) = (Instant::now(), String::new(), None);
    loop {
        let (shown, line) = match ask(&agent, &url, request) {
            Ok(ClaimAnswer::Accepted(membership)) => return Ok(*membership),
            Ok(ClaimAnswer::Waiting { code: given }) => {
                let code = code.insert(clip(&given, 16));
                (code.clone(), format!("this cabinet waits to be accepted at the office, with the code {code}"))
            }
            // The code stays good through a lost link.
            Err(Problem(shown, why)) => (code.clone().filter(|_| shown == NO_HUB).unwrap_or(shown.to_owned()), why),
        };
        if line != logged {
            tracing::warn!("{line}");
            logged = line;
        }
        let next = Instant::now() + if started.elapsed() < EAGER_FOR { EAGER_PAUSE } else { LATER_PAUSE };
        while Instant::now() < next {
            if let Some(device) = &mut device {
                // A plugin does its own work when it is read.
                let _ = device.read(uptime(), &mut Vec::new());
                device.wiring().displays.iter().for_each(|display: Display| _ = device.show(display, &shown));
            }
            std::thread::sleep(TICK);
        }
    }
}

const NO_HUB: &str = "no Hub";
const REFUSED: &str = "rEFUSEd";

fn ask(agent: &ureq::Agent, url: &str, request: &ClaimRequest) -> Result<ClaimAnswer, Problem> {
    let unreachable = |error: ureq::Error| Problem(NO_HUB, format!("cannot reach the hub at {url}: {error}"));
    let post = agent.post(url).header("content-type", "application/json");
    let mut answer = post.send(serde_json::json!(request).to_string()).map_err(unreachable)?;
    let body = answer.body_mut().with_config().limit(MAX_ANSWER_BYTES).read_to_vec().map_err(unreachable)?;
    serde_json::from_slice(&body).map_err(|_| {
        let error: serde_json::Value = serde_json::from_slice(&body).unwrap_or_default();
        match error["message"].as_str() {
            Some(why) if answer.status().is_server_error() => {
                Problem(NO_HUB, format!("the hub cannot answer: {}", clip(why, 300)))
            }
            Some(why) => Problem(REFUSED, format!("the hub refuses this cabinet: {}", clip(why, 300))),
            None => Problem(NO_HUB, format!("{url} answered {}, but not as a hub does", answer.status())),
        }
    })
}

/// It speaks only verified HTTPS and follows no redirect, since the answer says whom the cabinet will trust.
fn agent(claim: &ClaimFile) -> Result<ureq::Agent> {
    let pem = claim.authority.clone().map_or_else(|| text::read(Path::new(SYSTEM_AUTHORITIES), MAX_FILE_BYTES), Ok)?;
    let authorities = config::certificates(&pem).context("there is no authority to verify the hub's certificate by")?;
    let authorities = Vec::from_iter(authorities.iter().map(|der| Certificate::from_der(der).to_owned()));
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is far smaller than aws-lc")]
    let provider = rustls::crypto::ring::default_provider();
    let tls = TlsConfig::builder().root_certs(RootCerts::new_with_certs(&authorities));
    let config =
        ureq::Agent::config_builder().https_only(true).max_redirects(0).http_status_as_error(false).proxy(None);
    let config = config.timeout_global(Some(ANSWER_WITHIN));
    Ok(config.tls_config(tls.unversioned_rustls_crypto_provider(provider.into()).build()).build().into())
}

/// Returns the public half. The private half never leaves this folder.
fn load_or_make_key(folder: &Path) -> Result<CabinetKey> {
    let (path, algorithm, random) =
        (folder.join(FleetTable::KEY), &ECDSA_P256_SHA256_ASN1_SIGNING, SystemRandom::new());
    if !path.exists() {
        let key = EcdsaKeyPair::generate_pkcs8(algorithm, &random)
            .map_err(|_| anyhow!("the system gave no random numbers"))?;
        let lines = Vec::from_iter(key.as_ref().chunks(48).map(|line| BASE64_STANDARD.encode(line))).join("\n");
        write(&path, &format!("-----BEGIN PRIVATE KEY-----\n{lines}\n-----END PRIVATE KEY-----\n"), files::SECRET)?;
    }
    let key = PrivatePkcs8KeyDer::from_pem_slice(text::read(&path, MAX_FILE_BYTES)?.as_bytes()).ok();
    let pair = key.and_then(|key| EcdsaKeyPair::from_pkcs8(algorithm, key.secret_pkcs8_der(), &random).ok());
    match pair.and_then(|pair| pair.public_key().as_ref().try_into().ok()) {
        Some(point) => Ok(Hex(point)),
        None => bail!("{} is damaged; remove it, and a new key is made", path.display()),
    }
}

fn model() -> String {
    let text = std::fs::read_to_string("/sys/firmware/devicetree/base/model").unwrap_or_default();
    text.trim_end_matches('\0').to_owned()
}

fn write_config(path: &Path, folder: &Path, claim: &ClaimFile, membership: &Membership) -> Result<()> {
    let Membership { id, fleet, fleet_key, broker, certificate, authority } = membership;
    let broker = Broker::try_from(broker.clone())
        .map_err(|why| anyhow!("the hub gave an address that cannot be used: {why}"))?;
    let table = FleetTable {
        broker,
        fleet: fleet.clone(),
        key: *fleet_key,
        has_password: false,
        is_public: authority.is_none(),
    };
    let place = |name: &str| -> PathBuf { folder.join(name) };
    write(&place(FleetTable::CERTIFICATE), certificate, files::ORDINARY)?;
    authority.iter().try_for_each(|authority| write(&place(FleetTable::AUTHORITY), authority, files::ORDINARY))?;
    let text = format!("id = \"{id}\"\n{}\n\n{table}", claim.config.trim_end());
    Config::parse(&text, path)?.credentials()?;
    write(path, &text, 0o640)
}

fn write(path: &Path, text: &str, mode: u32) -> Result<()> {
    files::replace(path, text.as_bytes(), mode).with_context(|| format!("cannot write {}", path.display()))
}
