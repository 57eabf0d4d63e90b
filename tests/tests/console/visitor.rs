//! Somebody who uses the console with cookies and forms, and no script.

use std::collections::BTreeMap;

use clawfleet_hub::Role;
use clawfleet_hub::auth::users::AddUser;
use clawfleet_tests::Office;

#[derive(Debug)]
pub struct Page {
    pub status: u16,
    pub headers: ureq::http::HeaderMap,
    pub html: String,
}

impl Page {
    /// What the field of this name holds.
    #[track_caller]
    pub fn field(&self, name: &str) -> String {
        let (_, rest) = self.html.split_once(&format!("name=\"{name}\" value=\"")).expect(name);
        rest.split('"').next().unwrap().to_owned()
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    #[track_caller]
    pub fn has(&self, status: u16, text: &str) -> &Self {
        assert!(self.status == status && self.html.contains(text), "wanted {status} with {text:?}: {self:?}");
        self
    }
}

#[derive(Clone, Debug)]
pub struct Visitor {
    pub url: String,
    pub cookies: BTreeMap<String, String>,
    pub headers: Vec<(&'static str, String)>,
    pub csrf: String,
}

impl Visitor {
    /// At the sign-in page.
    pub fn guest(office: &Office) -> Self {
        let mut guest = Self { url: office.url(), cookies: BTreeMap::new(), headers: Vec::new(), csrf: String::new() };
        guest.csrf = guest.get("/sign-in").field("csrf");
        guest
    }

    /// A new user, signed in by their link.
    pub fn user(office: &Office, name: &str, role: Role, sites: &[&str]) -> Self {
        let sites = sites.iter().map(ToString::to_string).collect();
        Self::added(office, &AddUser { name: name.to_owned(), role, sites, owner: None })
    }

    pub fn added(office: &Office, user: &AddUser) -> Self {
        let link = office.client().run(user).unwrap();
        let mut user = Self::guest(office);
        let key = user.get(&link.path).field("key");
        user.post("/welcome", &[("key", &key)]).has(303, "");
        user.csrf = user.get("/account").field("csrf");
        user
    }

    pub fn get(&mut self, path: &str) -> Page {
        self.send("GET", path, String::new())
    }

    /// With the CSRF token, as a page's form has it.
    pub fn post(&mut self, path: &str, fields: &[(&str, &str)]) -> Page {
        let body = form_urlencoded::Serializer::new(String::new())
            .append_pair("csrf", &self.csrf)
            .extend_pairs(fields)
            .finish();
        self.send("POST", path, body)
    }

    fn send(&mut self, method: &str, path: &str, body: String) -> Page {
        let agent: ureq::Agent =
            ureq::Agent::config_builder().http_status_as_error(false).max_redirects(0).proxy(None).build().into();
        let cookies = self.cookies.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join("; ");
        let request =
            ureq::http::Request::builder().method(method).uri(format!("{}{path}", self.url)).header("cookie", cookies);
        let request = self.headers.iter().fold(request, |request, (name, value)| request.header(*name, value));
        let (head, mut body) = agent.run(request.body(body).unwrap()).unwrap().into_parts();
        for cookie in head.headers.get_all("set-cookie") {
            let (name, value) = cookie.to_str().unwrap().split(';').next().unwrap().split_once('=').unwrap();
            self.cookies.insert(name.to_owned(), value.to_owned());
        }
        Page {
            status: head.status.as_u16(),
            headers: head.headers,
            html: String::from_utf8_lossy(&body.read_to_vec().unwrap()).into_owned(),
        }
    }
}
