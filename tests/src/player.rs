//! A player's phone with no script, and a flood of them.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::thread::JoinHandle;

use clawfleet_hub::http_client;
use clawfleet_hub::management::fleet::EditFleet;
use clawfleet_hub::players::ListStickers;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::task::JoinSet;

use crate::{Office, StripeStandIn, TIMEOUT};

/// Somebody who has scanned one cabinet's sticker.
#[derive(Clone, Debug)]
pub struct Player {
    pub url: String,
}

impl Office {
    /// Lets players pay through a new stand-in for Stripe.
    pub fn take_payments(&self) -> StripeStandIn {
        let (stripe, client) = (StripeStandIn::start(), self.client());
        client.run(&EditFleet { public_url: Some(self.url()), ..EditFleet::default() }).unwrap();
        client.run(&stripe.set_up()).unwrap();
        stripe
    }

    pub fn player(&self, cabinet: &str) -> Player {
        let stickers = self.client().run(&ListStickers { target: cabinet.parse().unwrap() }).unwrap();
        Player { url: self.url() + &stickers[0].path }
    }
}

impl Player {
    /// Takes the page's first offer, and returns the address that this leads to. `None` if anything fails.
    pub fn choose(&self) -> Option<String> {
        let agent = http_client::agent(&self.url, TIMEOUT);
        let page = agent.get(&self.url).call().ok()?.body_mut().read_to_string().ok()?;
        let field = |name| Some((name, page.split_once(&format!("name=\"{name}\" value=\""))?.1.split('"').next()?));
        let answer = agent.post(format!("{}/pay", self.url)).send_form([field("offer")?, field("once")?]).ok()?;
        Some(answer.headers().get("location")?.to_str().ok()?.to_owned())
    }
}

/// Clients that ask for one page as fast as they can, each from an address of its own, until this is dropped. They
/// share one thread, so that they do not take the processor from the hub.
#[derive(Debug)]
pub struct Flood {
    counts: Arc<FloodCounts>,
    thread: Option<JoinHandle<()>>,
}

#[derive(Debug, Default)]
struct FloodCounts {
    served: AtomicU64,
    turned_away: AtomicU64,
    is_over: AtomicBool,
}

impl Flood {
    pub fn start(url: &str, clients: u16) -> Self {
        let (counts, url) = (Arc::<FloodCounts>::default(), url.strip_prefix("http://").unwrap());
        let (address, path) = url.split_at(url.find('/').unwrap());
        let clients = Vec::from_iter((0..clients).map(u16::to_be_bytes).map(|[high, low]| {
            let request =
                format!("GET {path} HTTP/1.1\r\nhost: {address}\r\nx-forwarded-for: 10.0.{high}.{low}\r\n\r\n");
            ask_again_and_again(address.to_owned(), request, counts.clone())
        }));
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let thread =
            std::thread::spawn(move || _ = runtime.block_on(async { JoinSet::from_iter(clients).join_all().await }));
        Self { counts, thread: Some(thread) }
    }

    /// The requests that were served, and those that were turned away.
    pub fn counts(&self) -> (u64, u64) {
        (self.counts.served.load(Relaxed), self.counts.turned_away.load(Relaxed))
    }
}

impl Drop for Flood {
    fn drop(&mut self) {
        self.counts.is_over.store(true, Relaxed);
        _ = self.thread.take().map(JoinHandle::join);
    }
}

async fn ask_again_and_again(address: String, request: String, counts: Arc<FloodCounts>) {
    while !counts.is_over.load(Relaxed) {
        let mut answer = Vec::new();
        if let Ok(mut stream) = TcpStream::connect(&address).await
            && stream.write_all(request.as_bytes()).await.is_ok()
        {
            _ = stream.read_to_end(&mut answer).await;
        }
        if answer.starts_with(b"HTTP/1.1 200") { &counts.served } else { &counts.turned_away }.fetch_add(1, Relaxed);
    }
}
