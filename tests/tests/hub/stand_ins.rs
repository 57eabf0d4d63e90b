//! Servers on loopback that notifications go to: a stand-in for the chat services, and a real SMTP server.

use std::collections::{BTreeMap, VecDeque};
use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, Mutex, mpsc};

use clawfleet_tests::{Daemon, free_port, wait_for};
use serde_json::Value;
use tempfile::TempDir;

/// A status that makes the stand-in take the request and never answer.
pub const HANG: u16 = 0;
/// It has what each of the three services says of a success.
const SUCCESS: &str = r#"{"ok": true, "sentMessages": [{"id": "1"}], "errcode": 0, "errmsg": "ok"}"#;

#[derive(Debug)]
pub struct ChatRequest {
    /// As `POST /path HTTP/1.1`.
    pub line: String,
    pub headers: BTreeMap<String, String>,
    pub body: Value,
}

pub struct ChatServer {
    pub url: String,
    answers: Arc<Mutex<VecDeque<(u16, String)>>>,
    requests: mpsc::Receiver<ChatRequest>,
}

impl ChatServer {
    pub fn start() -> Self {
        let (listener, (heard, requests)) = (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
        let server =
            Self { url: format!("http://{}", listener.local_addr().unwrap()), answers: Arc::default(), requests };
        let answers = server.answers.clone();
        std::thread::spawn(move || {
            let mut hanging = Vec::new();
            for mut stream in listener.incoming().map(Result::unwrap) {
                let request = read_request(&stream);
                let answer = answers.lock().unwrap().pop_front();
                let _ = heard.send(request);
                match answer.unwrap_or((200, SUCCESS.to_owned())) {
                    (HANG, _) => hanging.push(stream),
                    (status, body) => {
                        let head =
                            format!("HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: {}", body.len());
                        let _ = write!(stream, "{head}\r\n\r\n{body}");
                    }
                }
            }
        });
        server
    }

    /// Answers the next request in this way, and later ones with a success.
    pub fn answer(&self, status: u16, body: impl ToString) {
        self.answers.lock().unwrap().push_back((status, body.to_string()));
    }

    /// The requests since this was last asked.
    pub fn heard(&self) -> Vec<ChatRequest> {
        self.requests.try_iter().collect()
    }
}

fn read_request(stream: &TcpStream) -> ChatRequest {
    let mut reader = BufReader::new(stream);
    let mut head = reader.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty());
    let line = head.next().unwrap();
    let headers: BTreeMap<_, _> = head
        .map(|line| line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.to_owned())).unwrap())
        .collect();
    let mut body = vec![0; headers["content-length"].parse().unwrap()];
    reader.read_exact(&mut body).unwrap();
    ChatRequest { line, headers, body: serde_json::from_slice(&body).unwrap() }
}

/// aiosmtpd, which keeps what it receives in a Maildir.
pub struct MailServer {
    pub port: u16,
    _server: Daemon,
    folder: TempDir,
}

impl MailServer {
    /// Files in `flags` are found in `directory`.
    pub fn start(directory: &Path, flags: &[&str]) -> Self {
        let (folder, port) = (tempfile::tempdir().unwrap(), free_port());
        let mut command = Command::new("aiosmtpd");
        command.current_dir(directory).args(["--nosetuid", "--listen", &format!("127.0.0.1:{port}")]).args(flags);
        let server =
            Daemon::spawn(command.args(["--class", "aiosmtpd.handlers.Mailbox"]).arg(folder.path().join("mail")));
        wait_for("the SMTP server", || TcpStream::connect(("127.0.0.1", port)).ok());
        Self { port, _server: server, folder }
    }

    pub fn mail(&self) -> Vec<String> {
        let files = fs::read_dir(self.folder.path().join("mail/new")).unwrap();
        files.map(|file| fs::read_to_string(file.unwrap().path()).unwrap()).collect()
    }
}
