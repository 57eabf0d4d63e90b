//! The hub. Every test runs on SQLite and on PostgreSQL.
//!
//! Most drive its engine on a virtual clock, with cabinets that `fleet` plays by the real protocol. `served` runs the
//! real programs with Mosquitto.

#![allow(clippy::unwrap_used)]

use std::sync::{Mutex, PoisonError, mpsc};

use clawfleet_tests::Postgres;

/// Makes two tests of each function, which is given a database's URL or `None` for SQLite.
macro_rules! on_both {
    ($($test:ident),* $(,)?) => {
        mod sqlite {
            $(#[test] fn $test() { super::$test(None) })*
        }
        mod postgres {
            $(#[test] fn $test() { super::$test(Some(crate::database())) })*
        }
    };
}

mod access;
mod alerts;
mod api;
mod claims;
mod collections;
mod commands;
mod copies;
mod corrections;
mod fleet;
mod history;
mod imports;
mod ingest;
mod months;
mod notifications;
mod other_systems;
mod outages;
mod overload;
mod owners;
mod players;
mod purchases;
mod readings;
mod releases;
mod remote;
mod reports;
mod rollouts;
mod served;
mod settings;
mod simulated_cabinet;
mod stalls;
mod stand_ins;
mod storage;
mod versions;
mod visits;
mod wear;

static SERVER: Mutex<Option<Postgres>> = Mutex::new(None);

/// An empty database on a server that all the tests share.
#[allow(unsafe_code)]
fn database() -> String {
    extern "C" fn stop() {
        SERVER.lock().unwrap_or_else(PoisonError::into_inner).take();
    }
    let mut server = SERVER.lock().unwrap();
    let start = || {
        // SAFETY: `stop` takes no argument, and may run on whichever thread ends the process.
        unsafe { libc::atexit(stop) };
        let (started, server) = mpsc::channel();
        // A server ends with the thread that started it, so this one stays.
        std::thread::spawn(move || {
            started.send(Postgres::running()).unwrap();
            drop(started);
            loop {
                std::thread::park();
            }
        });
        server.recv().unwrap()
    };
    server.get_or_insert_with(start).database()
}
