//! The daemon's side of the local socket. Whoever may open it is a technician: its owner, its group, and root.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;
use clawfleet_core::{Edit, Request};
use clawfleet_plugin::socket::SocketFile;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{UnixListener, UnixStream};
use tokio::time::{sleep, timeout};

use super::accept;
use super::control_client::ControlClient;
use crate::config::Config;
use crate::local::{Call, MAX_CALL_BYTES};

const TIMEOUT: Duration = Duration::from_secs(5);

/// `None` if the disk is at fault and not the config: the cabinet must still start then, to report it.
pub fn bind(config: &Config) -> Result<Option<SocketFile>> {
    match listen(&config.socket) {
        Ok(socket) => Ok(Some(socket)),
        Err(error) if matches!(error.kind(), ErrorKind::ReadOnlyFilesystem | ErrorKind::StorageFull) => {
            tracing::warn!("local commands will not work until {} can be made: {error}", config.socket.display());
            Ok(None)
        }
        Err(error) => Err(config.error("socket", format!("socket: {}: {error}", config.socket.display()))),
    }
}

fn listen(path: &Path) -> io::Result<SocketFile> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    let socket = SocketFile::bind(path)?;
    fs::set_permissions(path, Permissions::from_mode(0o660))?;
    Ok(socket)
}

pub async fn serve(control: &Rc<ControlClient>, mut socket: Option<SocketFile>) {
    let listener = loop {
        match socket.as_ref().and_then(|socket| UnixListener::from_std(socket.listener.try_clone().ok()?).ok()) {
            Some(listener) => break listener,
            None => sleep(Duration::from_secs(1)).await,
        }
        socket = socket.or_else(|| listen(&control.config.socket).ok());
    };
    accept::serve(async || listener.accept().await, |stream| serve_client(control.clone(), stream)).await;
}

async fn serve_client(control: Rc<ControlClient>, mut stream: UnixStream) -> io::Result<()> {
    let uid = stream.peer_cred()?.uid();
    let mut line = String::new();
    timeout(TIMEOUT, BufReader::new((&mut stream).take(MAX_CALL_BYTES)).read_line(&mut line)).await??;
    let answer = match serde_json::from_str(&line) {
        Ok(call) => answer(&control, call, uid).await,
        Err(error) => Err(format!("the daemon cannot read this call; if it is an older version, restart it: {error}")),
    };
    timeout(TIMEOUT, stream.write_all(format!("{}\n", json!(answer)).as_bytes())).await?
}

async fn answer(control: &ControlClient, call: Call, uid: u32) -> Result<Value, String> {
    let request = async |request| control.request(request).await.map(|done| json!(done)).map_err(|it| it.reason);
    Ok(match call {
        Call::Status => json!(control.telemetry().await?),
        Call::Settings => json!(**control.ledger.in_force.borrow()),
        Call::Inputs => json!(control.inputs().await?),
        Call::Flight => json!(control.flight().await?.to_string()),
        Call::ReloadPolicy => request(Request::Settings { author: user(uid, None), edit: Edit::ReloadPolicy }).await?,
        Call::Service { sudo_user, pin, action } => {
            request(Request::Service { user: user(uid, sudo_user), pin, action }).await?
        }
    })
}

/// The caller's name, from the user id that the kernel gives.
fn user(uid: u32, sudo_user: Option<String>) -> String {
    let from_passwd = || {
        let accounts = fs::read_to_string("/etc/passwd").ok()?;
        let account = accounts.lines().find(|account| account.split(':').nth(2) == Some(&uid.to_string()))?;
        account.split(':').next().map(str::to_owned)
    };
    format!("user {}", sudo_user.filter(|_| uid == 0).or_else(from_passwd).unwrap_or_else(|| uid.to_string()))
}
