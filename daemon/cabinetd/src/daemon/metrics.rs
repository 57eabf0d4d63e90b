//! `/metrics` and `/healthz`. Counters are read from the books at each scrape, so they outlive a restart and cannot
//! disagree with the ledger.

use std::convert::Infallible;
use std::rc::Rc;
use std::time::Duration;

use clawfleet_protocol::message::Telemetry;
use clawfleet_protocol::status::State;
use clawfleet_protocol::trouble::Trouble;
use http_body_util::Full;
use hyper::body::Bytes;
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::server::conn::http1;
use hyper::{Method, Response, StatusCode};
use hyper_util::rt::TokioIo;
use prometheus::{IntCounterVec, IntGaugeVec, Opts, Registry, TextEncoder};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::timeout;

use super::accept;
use super::control_client::ControlClient;

/// Each connection serves one request, within this time.
const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_REQUEST_BYTES: usize = 16 * 1024;

pub async fn serve(control: &Rc<ControlClient>, listener: Option<TcpListener>) {
    let Some(listener) = listener else { return };
    if let Ok(address) = listener.local_addr() {
        tracing::info!("metrics are at http://{address}/metrics");
    }
    accept::serve(async || listener.accept().await, |stream| serve_client(control.clone(), stream)).await;
}

async fn serve_client(control: Rc<ControlClient>, stream: TcpStream) {
    let service = hyper::service::service_fn(|request| {
        let control = control.clone();
        async move {
            let (status, body) = respond(&control, request.method(), request.uri().path()).await;
            let mut response = Response::new(Full::new(Bytes::from(body)));
            *response.status_mut() = status;
            response
                .headers_mut()
                .insert(CONTENT_TYPE, HeaderValue::from_static("text/plain; version=0.0.4; charset=utf-8"));
            Ok::<_, Infallible>(response)
        }
    });
    let mut http = http1::Builder::new();
    http.keep_alive(false).half_close(true).max_buf_size(MAX_REQUEST_BYTES);
    let _ = timeout(TIMEOUT, http.serve_connection(TokioIo::new(stream), service)).await;
}

async fn respond(control: &ControlClient, method: &Method, path: &str) -> (StatusCode, String) {
    if !matches!(path, "/metrics" | "/healthz") {
        return (StatusCode::NOT_FOUND, "there are only /metrics and /healthz\n".to_owned());
    }
    if !matches!(*method, Method::GET | Method::HEAD) {
        return (StatusCode::METHOD_NOT_ALLOWED, "use GET\n".to_owned());
    }
    let body = control.telemetry().await.and_then(|telemetry| match (path, telemetry.status.faults.as_slice()) {
        ("/metrics", _) => render(control, &telemetry).map_err(|error| error.to_string()),
        (_, []) => Ok("ok\n".to_owned()),
        (_, faults) => Err(faults.iter().map(|fault| fault.name()).collect::<Vec<_>>().join("\n")),
    });
    body.map_or_else(|reason| (StatusCode::SERVICE_UNAVAILABLE, reason + "\n"), |body| (StatusCode::OK, body))
}

#[rustfmt::skip]
fn render(control: &ControlClient, Telemetry { status, health, .. }: &Telemetry) -> prometheus::Result<String> {
    let (page, totals) = (Page::default(), &status.totals);
    let info = [
        ("cabinet", control.config.id.as_str()),
        ("currency", status.currency.code()),
        ("policy", &status.policy),
        ("rules", &control.config.rules.name),
        ("version", crate::version::VERSION),
    ];
    page.add("cabinet_info", "Always 1; the labels say what this cabinet is.", &info.map(|(label, _)| label), [(info.map(|(_, value)| value).to_vec(), 1)])?;
    let money = [("cash", totals.cash), ("cashless", totals.cashless), ("test", totals.test)];
    page.add("cabinet_money_minor_units_total", "Money taken, in minor units of the currency.", &["class"], money.map(|(class, amount)| (vec![class], amount.0)))?;
    let given = [("bonus", totals.bonus_credits), ("remote", totals.remote_credits)];
    page.add("cabinet_given_credits_total", "Games given by bundles and by commands.", &["source"], given.map(|(source, games)| (vec![source], games)))?;
    let states = State::ALL.map(|state| (state.to_string(), u64::from(state == status.state)));
    page.add("cabinet_state", "1 for the state that the cabinet is in.", &["state"], states.iter().map(|(state, on)| (vec![state.as_str()], *on)))?;
    for (name, help, open, is_fault) in [
        ("cabinet_fault", "1 while a fault keeps the cabinet out of service.", &status.faults, true),
        ("cabinet_alert", "1 while an alert is open.", &status.alerts, false),
    ] {
        let troubles = Trouble::ALL.iter().filter(|trouble| trouble.is_fault() == is_fault);
        page.add(name, help, &["name"], troubles.map(|trouble| (vec![trouble.name()], open.contains(trouble).into())))?;
    }
    for (name, help, value) in [
        ("cabinet_plays_total", "Finished games.", Some(totals.plays)),
        ("cabinet_free_plays_total", "Finished games that were not charged.", Some(totals.free_plays)),
        ("cabinet_strong_plays_total", "Finished games that were held strong to the chute.", Some(totals.strong_plays)),
        ("cabinet_derived_plays_total", "Finished games that follow from the money, in monitor mode.", Some(totals.derived_plays)),
        ("cabinet_voided_plays_total", "Games cut short, whose credit was returned.", Some(totals.voided_plays)),
        ("cabinet_prizes_total", "Prizes: won, stray and booked.", Some(totals.prizes)),
        ("cabinet_rejected_pulses_total", "Pulses on money inputs that were not money.", Some(totals.rejected_pulses)),
        ("cabinet_credits", "Games that the player holds.", Some(status.credits)),
        ("cabinet_balance_minor_units", "Money short of a whole game.", Some(status.balance.0)),
        ("cabinet_price_minor_units", "The price of one game.", Some(status.price.0)),
        ("cabinet_guarantee_paid_minor_units", "Paid toward the guarantee since the last prize.", Some(status.guarantee_paid.0)),
        ("cabinet_uncollected_cash_minor_units", "Cash taken since the last collection.", Some(status.since_collection.cash.0)),
        ("cabinet_settings_version", "The version of the fleet's settings in force.", Some(status.settings_version)),
        ("cabinet_ledger_sequence", "The number of the newest durable entry.", Some(health.ledger_seq)),
        ("cabinet_ledger_unsent_entries", "Entries that the fleet has not acknowledged.", Some(health.unsent_entries)),
        ("cabinet_disk_free_bytes", "Room left for the data folder.", health.disk_free_mib.map(|mib| mib << 20)),
        ("cabinet_temperature_celsius", "The processor's temperature, or 0 if it is lower.", health.temperature_c.map(|degrees| degrees.max(0) as u64)),
        ("cabinet_under_voltage", "1 if the Pi's supply has been too low in the last hour.", health.under_voltage.map(u64::from)),
        ("cabinet_signal_percent", "The signal of the mobile modem, or else of Wi-Fi.", health.signal_percent.map(u64::from)),
        ("cabinet_clock_synced", "1 while the wall clock is set from the network.", Some(health.clock_synced.into())),
        ("cabinet_uptime_seconds", "Time since the daemon started.", Some(health.uptime_s)),
        ("cabinet_fleet_connected", "1 while the broker is connected.", health.fleet_connected.map(u64::from)),
        ("cabinet_fleet_connections_total", "Connections made to the broker.", Some(control.connections.get())),
        ("cabinet_fleet_refused_messages_total", "Messages from the fleet that were refused.", Some(health.refused_messages)),
    ] {
        page.add(name, help, &[], value.map(|value| (Vec::new(), value)))?;
    }
    page.0.register(Box::new(control.ledger.commit_seconds.clone()))?;
    TextEncoder::new().encode_to_string(&page.0.gather())
}

#[derive(Default)]
struct Page(Registry);

impl Page {
    /// A name that ends in `_total` is a counter, and any other a gauge.
    fn add<'a>(
        &self,
        name: &str,
        help: &str,
        labels: &[&str],
        samples: impl IntoIterator<Item = (Vec<&'a str>, u64)>,
    ) -> prometheus::Result<()> {
        if name.ends_with("_total") {
            let counter = IntCounterVec::new(Opts::new(name, help), labels)?;
            samples.into_iter().for_each(|(values, value)| counter.with_label_values(&values).inc_by(value));
            return self.0.register(Box::new(counter));
        }
        let gauge = IntGaugeVec::new(Opts::new(name, help), labels)?;
        for (values, value) in samples {
            gauge.with_label_values(&values).set(i64::try_from(value).unwrap_or(i64::MAX));
        }
        self.0.register(Box::new(gauge))
    }
}
