//! Users hear of alerts by email and chat.

use std::fs;
use std::net::TcpListener;
use std::process::Command;
use std::time::Duration;

use clawfleet_hub::accounting::stock::RecordRefill;
use clawfleet_hub::alerts::EditAlertRules;
use clawfleet_hub::auth::audit_log::ListAudit;
use clawfleet_hub::auth::users::{AddUser, EditUser, RemoveUser};
use clawfleet_hub::management::cabinets::EditCabinet;
use clawfleet_hub::notifications::*;
use clawfleet_hub::{Actor, ErrorKind, Role};
use clawfleet_tests::{Broker, Daemon, Office, Site, run, wait_for};
use serde_json::{Value, json};

use crate::alerts::tell;
use crate::fleet::Fleet;
use crate::stand_ins::{ChatRequest, ChatServer, HANG, MailServer};

on_both!(
    a_user_hears_of_their_own_sites_and_kinds_in_their_language,
    the_night_arrives_as_one_message_and_the_summary_once_a_day,
    a_site_that_goes_offline_is_one_message,
    only_a_real_recovery_is_called_cleared,
    a_test_waits_while_the_service_throttles,
    each_service_gets_its_own_request_and_is_heeded_when_it_refuses_or_throttles,
    only_an_admin_sets_servers_and_nobody_reads_a_secret,
);

const TOKEN: &str = "123456:very-secret";
const LINE_USER: &str = "U4af4980629e1c0ffee00112233445566";

/// Telegram is set up, and the user `mei` has these choices.
fn open(database: Option<String>, ids: &[&str], choices: Value) -> (Fleet, ChatServer) {
    let (fleet, server) = (Fleet::new(database, ids), ChatServer::start());
    ids.iter().for_each(|id| fleet.place(id, if id.starts_with('p') { "Pier" } else { "Mall" }, "Asia/Taipei"));
    fleet.ok::<EditAlertRules>(json!({"no_sales_hours": 0}));
    fleet.ok::<SetChannel>(json!({"service": "telegram", "server": server.url, "secret": TOKEN}));
    fleet.ok::<AddUser>(json!({"name": "mei", "role": "viewer", "sites": ["Mall"]}));
    choose(&fleet, json!({"address": "-100123"}));
    choose(&fleet, choices);
    (fleet, server)
}

fn choose(fleet: &Fleet, mut choices: Value) {
    (choices["user"], choices["service"]) = ("Mei".into(), choices["service"].as_str().unwrap_or("telegram").into());
    fleet.ok::<SetSubscription>(choices);
}

fn send(fleet: &Fleet, server: &ChatServer, service: Service) -> Vec<ChatRequest> {
    fleet.hub.send_notifications(service, || true).unwrap();
    server.heard()
}

fn texts(fleet: &Fleet, server: &ChatServer) -> Vec<String> {
    send(fleet, server, Service::Telegram).iter().map(|it| it.body["text"].as_str().unwrap().to_owned()).collect()
}

/// As [`texts`], without the time and the number that begin a line.
fn words(fleet: &Fleet, server: &ChatServer) -> Vec<String> {
    let is_stamp = |it: char| it.is_ascii_digit() || " -:#".contains(it);
    let bare = |text: String| Vec::from_iter(text.lines().map(|line| line.trim_start_matches(is_stamp))).join("\n");
    texts(fleet, server).into_iter().map(bare).collect()
}

fn low_stock(fleet: &mut Fleet, cabinet: &str) {
    fleet.ok::<RecordRefill>(json!({"cabinet": cabinet, "added": 2}));
    fleet.flush();
}

const NOTHING: [&str; 0] = [];

fn a_user_hears_of_their_own_sites_and_kinds_in_their_language(database: Option<String>) {
    let (mut fleet, server) = open(database, &["a", "b", "p"], json!({"kinds": ["low_stock"], "language": "zh-Hans"}));
    low_stock(&mut fleet, "p");
    tell(&mut fleet, &["motor_x_timeout"], &[]);
    assert_eq!(texts(&fleet, &server), NOTHING);
    low_stock(&mut fleet, "a");
    assert_eq!(words(&fleet, &server), ["Mall 的 a：礼品还剩 2 个"]);
    fleet.restart_hub();
    fleet.flush();
    assert_eq!(texts(&fleet, &server), NOTHING);

    // What could not be delivered is not sent once the user may no longer see it.
    low_stock(&mut fleet, "b");
    server.answer(502, "<html>");
    assert_eq!(texts(&fleet, &server).len(), 1);
    fleet.ok::<EditUser>(json!({"name": "mei", "sites": ["Pier"]}));
    fleet.flush();
    assert_eq!(texts(&fleet, &server), NOTHING);
    fleet.ok::<RemoveUser>(json!({"name": "mei"}));
    assert_eq!(fleet.ok::<ListSubscriptions>(json!({})), []);
}

fn the_night_arrives_as_one_message_and_the_summary_once_a_day(database: Option<String>) {
    // These are 14:00, 23:00 and 00:00 in UTC.
    let choices =
        json!({"time_zone": "Asia/Taipei", "quiet_from": "22:00", "quiet_until": "7:00", "summary_at": "０８：００"});
    let (mut fleet, server) = open(database, &["a", "b", "p"], choices);
    fleet.ok::<EditAlertRules>(json!({"offline_minutes": 0}));
    fleet.cabinet("a").pay(3);
    fleet.cabinet("a").play(2, 1);
    fleet.cabinet("p").pay(7);
    fleet.flush();
    fleet.ok::<EditCabinet>(json!({"cabinet": "b", "name": "Bears"}));
    fleet.at_hour(14);
    for cabinet in ["a", "b"] {
        low_stock(&mut fleet, cabinet);
        assert_eq!(texts(&fleet, &server), NOTHING);
    }
    fleet.at_hour(23);
    assert_eq!(
        texts(&fleet, &server),
        ["01-01 22:01 #1 a at Mall: 2 prizes left\n01-01 22:04 #2 b (Bears) at Mall: 2 prizes left"]
    );
    fleet.at_hour(24);
    let summary = "Yesterday's takings: 3.00 USD. Games: 2. Prizes: 1.\nCabinets that need attention now: 2 of 2.\nLook first at: a, b";
    server.answer(500, "");
    assert_eq!(texts(&fleet, &server), [summary]);
    choose(&fleet, json!({"address": "-100124"}));
    assert_eq!(texts(&fleet, &server), [summary], "it is still owed");
    fleet.at_hour(25);
    assert_eq!(texts(&fleet, &server), NOTHING);

    // A hub that was down for days sends one summary, and not in the night.
    for (hour, count) in [(4 * 24 + 18, 0), (4 * 24 + 25, 1), (4 * 24 + 26, 0)] {
        fleet.at_hour(hour);
        assert_eq!(texts(&fleet, &server).len(), count, "{hour}");
    }
}

fn a_site_that_goes_offline_is_one_message(database: Option<String>) {
    let ids: Vec<_> = (0..30).map(|number| format!("m{number:02}")).collect();
    let (mut fleet, server) = open(database, &Vec::from_iter(ids.iter().map(String::as_str)), json!({}));
    let minutes = |fleet: &mut Fleet, count| -> Vec<_> {
        let half_minute = |_| {
            fleet.jump(Duration::from_secs(30));
            fleet.settle();
            words(fleet, &server)
        };
        (0..count * 2).flat_map(half_minute).collect()
    };
    for some in ids.chunks(10) {
        some.iter().for_each(|id| fleet.cabinet(id).disconnect());
        assert_eq!(minutes(&mut fleet, 1), NOTHING);
    }
    let offline = "Mall: 30 cabinets went offline, and none is online there. Check the site's power and network.";
    assert_eq!(minutes(&mut fleet, 20), [offline]);
    ids[2..].iter().for_each(|id| fleet.connect(id));
    assert_eq!(minutes(&mut fleet, 4), ["Mall: 28 cabinets are back. Still offline: 2 (m00, m01)"]);
    ids[..2].iter().for_each(|id| fleet.connect(id));
    assert_eq!(minutes(&mut fleet, 4), ["Mall: 2 cabinets were offline, and all are back"]);

    // However much is wrong, a message fits the smallest service.
    choose(&fleet, json!({"language": "zh-Hant"}));
    ids.iter().for_each(|id| fleet.cabinet(id).report_faults(&["motor_x_timeout"]));
    let [text] = <[String; 1]>::try_from(minutes(&mut fleet, 2)).unwrap();
    let (listed, last) = text.rsplit_once('\n').unwrap();
    assert!(text.len() <= 2048 && last.contains(&format!(" {} ", 30 - listed.lines().count())), "{text}");
}

fn only_a_real_recovery_is_called_cleared(database: Option<String>) {
    let (mut fleet, server) = open(database, &["a", "p"], json!({}));
    let cleared =
        |fleet: &Fleet| Vec::from_iter(texts(fleet, &server).concat().lines().map(|line| line.contains("cleared")));
    let fault = |fleet: &mut Fleet, states: &[bool]| {
        states.iter().for_each(|is_open| tell(fleet, if *is_open { &["motor_x_timeout"] } else { &[] }, &[]));
        cleared(fleet)
    };
    assert_eq!(fault(&mut fleet, &[true]), [false]);
    assert_eq!(fault(&mut fleet, &[false, true, false, true]), [false]);
    assert_eq!(fault(&mut fleet, &[false]), [true]);

    // An hour's outage is told, although it was over before it could be.
    fleet.cabinet("a").disconnect();
    fleet.pass(3600);
    fleet.connect("a");
    fleet.flush();
    assert_eq!(cleared(&fleet), [true]);
    assert_eq!(fault(&mut fleet, &[true]), [false]);
    fleet.place("a", "Pier", "Asia/Taipei");
    fleet.flush();
    assert_eq!(texts(&fleet, &server), NOTHING);
}

fn a_test_waits_while_the_service_throttles(database: Option<String>) {
    let (mut fleet, server) = open(database, &["a"], json!({}));
    server.answer(429, json!({"ok": false, "parameters": {"retry_after": 600}}));
    for (seconds, count) in [(0, 1), (599, 0), (1, 1), (29, 0), (1, 1)] {
        fleet.jump(Duration::from_secs(seconds));
        fleet.ok::<TestSubscription>(json!({"service": "telegram", "user": "mei"}));
        assert_eq!(texts(&fleet, &server).len(), count, "{seconds}");
    }
}

fn each_service_gets_its_own_request_and_is_heeded_when_it_refuses_or_throttles(database: Option<String>) {
    let (mut fleet, server) = open(database, &["a"], json!({}));
    fleet.ok::<EditAlertRules>(json!({"offline_minutes": 0}));
    fleet.ok::<SetChannel>(json!({"service": "line", "server": server.url, "secret": " abc+/= \n"}));
    fleet.ok::<SetChannel>(json!({"service": "wecom", "server": server.url}));
    choose(&fleet, json!({"service": "line", "address": LINE_USER}));
    choose(
        &fleet,
        json!({"service": "wecom", "address": "https://qyapi.weixin.qq.com/cgi-bin/webhook/send?key=693a91f6-7aaa"}),
    );
    tell(&mut fleet, &["motor_x_timeout"], &[]);

    // Each answer comes with what the user is told of it, and the seconds until the next try.
    let mut tries = |service, answers: &[(u16, Value, &str, u64)]| -> Vec<ChatRequest> {
        let problem = |fleet: &Fleet| {
            fleet.ok::<ListSubscriptions>(json!({})).into_iter().find(|it| it.service == service).unwrap().problem
        };
        let mut heard = Vec::new();
        for (status, body, told, wait_s) in answers {
            server.answer(*status, body);
            heard.extend(send(&fleet, &server, service));
            assert!(problem(&fleet).contains(told), "{}", problem(&fleet));
            if *wait_s > 0 {
                fleet.jump(Duration::from_secs(wait_s - 1));
                assert!(send(&fleet, &server, service).is_empty(), "{service:?} was tried too soon after {body}");
                fleet.jump(Duration::from_secs(1));
            }
        }
        assert_eq!((heard.len(), problem(&fleet).as_str()), (answers.len(), ""));
        assert!(send(&fleet, &server, service).is_empty());
        heard
    };
    let telegram = tries(
        Service::Telegram,
        &[
            (200, json!("a portal's page"), "not as this service does", 5),
            (
                429,
                json!({"ok": false, "description": "Too Many Requests", "parameters": {"retry_after": 400}}),
                "Too Many",
                400,
            ),
            (
                403,
                json!({"ok": false, "description": format!("{TOKEN} was blocked")}),
                "403: its secret was blocked",
                3600,
            ),
            (400, json!({"ok": false, "parameters": {"migrate_to_chat_id": -1009}}), "", 0),
            (200, json!({"ok": true}), "", 30),
        ],
    );
    let text = telegram[0].body["text"].as_str().unwrap();
    assert!(text.contains(" a at Mall: ") && text.contains("ran 8 s ＜!channel>"), "{text}");
    assert_eq!(telegram[4].line, format!("POST /bot{TOKEN}/sendMessage HTTP/1.1"));
    assert_eq!(
        telegram[4].body,
        json!({"chat_id": "-1009", "text": text, "link_preview_options": {"is_disabled": true}})
    );

    let line = tries(
        Service::Line,
        &[
            (500, json!({"message": "Internal server error"}), "500", 5),
            (429, json!({"message": "You have reached your monthly limit."}), "monthly limit", 60),
            (401, json!({"message": "Authentication failed"}), "Authentication", 3600),
            (409, json!({"message": "The retry key is already accepted"}), "", 30),
        ],
    );
    let key = &line[0].headers["x-line-retry-key"];
    assert_eq!(Vec::from_iter(key.split('-').map(str::len)), [8, 4, 4, 4, 12]);
    assert!(
        line.iter().all(|it| it.headers["x-line-retry-key"] == *key && it.headers["authorization"] == "Bearer abc+/=")
    );
    assert_eq!(line[0].line, "POST /v2/bot/message/push HTTP/1.1");
    assert_eq!(line[0].body, json!({"to": LINE_USER, "messages": [{"type": "text", "text": text}]}));

    let wecom = tries(
        Service::Wecom,
        &[
            (200, json!({"errcode": -1, "errmsg": "system busy"}), "busy", 5),
            (200, json!({"errcode": 45009, "errmsg": "api freq out of limit"}), "45009", 60),
            (200, json!({"errcode": 93000, "errmsg": "invalid webhook url 693a91f6-7aaa"}), "url its key", 3600),
            (200, json!({"errcode": 0, "errmsg": "ok"}), "", 30),
        ],
    );
    assert_eq!(wecom[0].line, "POST /cgi-bin/webhook/send?key=693a91f6-7aaa HTTP/1.1");
    assert_eq!(wecom[0].body, json!({"msgtype": "text", "text": {"content": text}}));
}

fn only_an_admin_sets_servers_and_nobody_reads_a_secret(database: Option<String>) {
    let (fleet, server) = open(database, &["a"], json!({}));
    fleet.ok::<AddUser>(json!({"name": "kim", "role": "manager"}));
    let kim = Actor { name: "user:kim".to_owned(), role: Role::Manager, sites: None, owner: None };
    for user in ["mei", "nobody"] {
        let refusal = fleet.ask::<SetSubscription>(&kim, json!({"service": "telegram", "user": user, "address": "1"}));
        assert_eq!(refusal.unwrap_err().kind, ErrorKind::Forbidden);
    }
    assert_eq!(fleet.ask::<ListSubscriptions>(&kim, json!({})).unwrap(), []);
    assert_eq!(fleet.ask::<ListChannels>(&kim, json!({})).unwrap()[0].server, "");
    fleet.ok::<SetChannel>(json!({"service": "wecom", "server": server.url}));
    fleet.ask::<SetSubscription>(&kim, json!({"service": "wecom", "address": "693a-robot-key"})).unwrap();
    let shown = json!([
        fleet.ok::<ListSubscriptions>(json!({})),
        fleet.ok::<ListChannels>(json!({})),
        fleet.ok::<ListAudit>(json!({}))
    ]);
    assert!(!shown.to_string().contains("very-secret") && !shown.to_string().contains("robot-key"), "{shown}");

    for (fields, cause) in [
        (json!({"service": "telegram", "server": "http://127.0.0.1:9"}), "a new server needs it again"),
        (json!({"service": "telegram", "server": server.url, "secret": "1:a/../b"}), "BotFather"),
        (json!({"service": "line", "server": "api.line.me"}), "in the form of"),
        (json!({"service": "email", "server": "smtp://me:pw@127.0.0.1"}), "no user name"),
        (json!({"service": "email", "server": "smtp://127.0.0.1", "sender": "hub"}), "email address"),
        (
            json!({"service": "email", "server": "smtp://127.0.0.1", "sender": "a@example.com", "login": "a"}),
            "password",
        ),
    ] {
        assert!(fleet.refused::<SetChannel>(fields).contains(cause), "{cause}");
    }
    for (fields, cause) in [
        (json!({"service": "email", "address": "mei@example.com"}), "not set up"),
        (json!({"service": "telegram", "address": "Mei Lin"}), "chat's id"),
        (json!({"service": "wecom", "address": "key&to=all"}), "group's robot"),
        (json!({"service": "telegram", "quiet_from": "22:00"}), "a start and an end"),
        (
            json!({"service": "telegram", "quiet_from": "22:00", "quiet_until": "09:00", "summary_at": "08:00"}),
            "in the quiet hours",
        ),
        (json!({"service": "telegram", "summary_at": "8 am"}), "write a time"),
        (json!({"service": "telegram", "time_zone": "Taipei"}), "no time zone"),
    ] {
        let mut fields = fields;
        fields["user"] = "mei".into();
        assert!(fleet.refused::<SetSubscription>(fields).contains(cause), "{cause}");
    }
}

#[test]
fn a_real_cabinets_open_door_arrives_by_email_while_telegram_hangs() {
    let (broker, chat) = (Broker::running(), ChatServer::start());
    let office = Office::running(broker.port, None);
    let (mail, clawfleet) = (MailServer::start(&office.path(""), &[]), |line: &str| {
        office.clawfleet(&Vec::from_iter(line.split(' '))).ok()
    });
    fs::write(office.path("token.txt"), format!("\u{feff}{TOKEN}\r\n")).unwrap();
    clawfleet("user add mei --role viewer");
    clawfleet(&format!("channel set telegram --server {} --secret-file token.txt", chat.url));
    clawfleet(&format!("channel set email --server smtp://127.0.0.1:{} --sender hub@example.com", mail.port));
    clawfleet("notify set mei telegram -100123");
    clawfleet("notify set mei email mei@example.com --kinds door-opened,fault --quiet none");
    chat.answer(HANG, "");
    let site = Site::new(&office.fleet_table(broker.port));
    let _daemon = site.start();
    site.mock().step("on door");
    let letter = wait_for("the email", || mail.mail().pop());
    for part in [
        "X-RcptTo: mei@example.com",
        "From: hub@example.com",
        " #1 mall-07: ",
        "Auto-Submitted: auto-generated",
        "door",
    ] {
        assert!(letter.contains(part), "{part}: {letter}");
    }
    let mut tries = Vec::new();
    wait_for("Telegram's second try", || {
        tries.extend(chat.heard());
        (tries.len() == 2).then_some(())
    });
    assert_eq!((&tries[0].body, mail.mail().len()), (&tries[1].body, 1));
}

#[test]
fn email_goes_only_to_a_server_whose_certificate_is_trusted() {
    let broker = Broker::running();
    let office = Office::stopped(broker.port, None);
    for name in ["trusted", "unknown"] {
        let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost \
            -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE";
        let files = ["-keyout", &format!("{name}.key"), "-out", &format!("{name}.crt")];
        run(Command::new("openssl").current_dir(office.path("")).args(request.split_whitespace()).args(files)).ok();
    }
    let _hub = Daemon::spawn(office.hub_command().env("SSL_CERT_FILE", office.path("trusted.crt")));
    wait_for("the token", || office.data().join("admin.token").exists().then_some(()));
    wait_for("the hub", || {
        (office.clawfleet(&["user", "add", "mei", "--role", "viewer"]).code == Some(0)).then_some(())
    });
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let test = |server: String| {
        office.clawfleet(&["channel", "set", "email", "--server", &server, "--sender", "機台 <hub@example.com>"]).ok();
        office.clawfleet(&["notify", "set", "mei", "email", "mei@example.com"]).ok();
        office.clawfleet(&["notify", "test", "mei", "email"]).ok();
        let state = || office.client().run(&ListSubscriptions::default()).unwrap().pop();
        let tried = wait_for("the try", || state().filter(|it| it.delivered_ms.is_some() || !it.problem.is_empty()));
        office.clawfleet(&["notify", "remove", "mei", "email"]).ok();
        tried.problem
    };
    for (scheme, flags, problem) in [
        ("smtps", "--smtpscert trusted.crt --smtpskey trusted.key", ""),
        ("smtp", "--tlscert trusted.crt --tlskey trusted.key", ""),
        ("smtp", "--tlscert unknown.crt --tlskey unknown.key", "certificate"),
        ("smtp", "", "STARTTLS"),
        ("smtps", "--smtpscert trusted.crt --smtpskey trusted.key --size 10", "552"),
    ] {
        let mail = MailServer::start(&office.path(""), &Vec::from_iter(flags.split_whitespace()));
        let found = test(format!("{scheme}://localhost:{}", mail.port));
        assert!(found.contains(problem) && mail.mail().len() == usize::from(problem.is_empty()), "{flags}: {found}");
    }
    assert_ne!(test(format!("smtp://{}", silent.local_addr().unwrap())), "");
}
