//! The stock Prometheus config, pointed at the demo's hub.

use std::fs;
use std::net::SocketAddr;
use std::path::Path;

use anyhow::Result;

const CONFIG: &str = include_str!("../../../../deploy/prometheus/prometheus.yml");
const RULES: &str = include_str!("../../../../deploy/prometheus/clawfleet.rules.yml");

/// Writes it into `folder`, and returns the command that runs it.
pub fn prepare(folder: &Path, hub: SocketAddr, token: &str) -> Result<String> {
    fs::write(folder.join("prometheus.yml"), CONFIG.replace("127.0.0.1:8750", &hub.to_string()))?;
    fs::write(folder.join("clawfleet.rules.yml"), RULES)?;
    clawfleet_hub::store::folder::write_line(&folder.join("clawfleet.token"), token, 0o600)?;
    Ok(format!(
        "(cd {} && prometheus --config.file=prometheus.yml --storage.tsdb.path=data --web.listen-address=127.0.0.1:9090)",
        folder.display()
    ))
}
