//! Signing in and out, one's password, and one's language.

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use clawfleet_hub::auth::users::{Denial, LINK_PATH, MAX_PASSWORD_CHARS, MIN_PASSWORD_CHARS, SESSION_LASTS_MS};
use clawfleet_hub::{Error, Result};
use maud::{Markup, html};

use crate::fields::Field;
use crate::layout::{Frame, Section, bare};
use crate::parts::{Tone, card, hidden, notice, post};
use crate::request::{PublicRequest, UserRequest};
use crate::serve::{LANGUAGE_COOKIE, SESSION_COOKIE, go, leave, set_cookie};
use crate::words::Translated;
use crate::{Language, tr};

fn sign_in_form(caller: &PublicRequest, above: Markup) -> Response {
    let title = tr!(caller, "Sign in", "登录", "登入");
    bare(
        caller,
        &title,
        html! {
            (above)
            (post(caller, "/sign-in", html! {
                (hidden("next", caller.form.text("next")))
                (Field::new(caller, "name", tr!(caller, "Name", "用户名", "使用者名稱")).credential("username"))
                (Field::new(caller, "password", tr!(caller, "Password", "密码", "密碼")).credential("current-password"))
                button.primary { (title) }
            }))
            p.hint {
                (tr!(caller, "No password yet, or forgotten it? An admin can make you a sign-in link, here or with", "还没有密码或忘记密码？管理员可在后台生成登录链接，或运行", "還沒有密碼或忘記密碼？管理員可在後台產生登入連結，或執行"))
                " " code { "clawfleet user" }
            }
        },
    )
}

pub fn sign_in_page(caller: &mut PublicRequest) -> Result<Response> {
    Ok(sign_in_form(caller, html! {}))
}

fn too_many(caller: &PublicRequest, minutes: u64) -> String {
    tr!(
        caller,
        "Too many attempts. Try again in {minutes} min, or use a sign-in link.",
        "尝试次数过多。请 {minutes} 分钟后再试，或使用登录链接。",
        "嘗試次數過多。請 {minutes} 分鐘後再試，或使用登入連結。"
    )
}

fn enter(caller: &PublicRequest, secret: &str) -> Response {
    let mut response = leave(caller, &caller.form.text("next"));
    set_cookie(caller, &mut response, SESSION_COOKIE, secret, SESSION_LASTS_MS / 1000);
    response
}

pub fn sign_in(caller: &mut PublicRequest) -> Result<Response> {
    let password = caller.form.raw("password").unwrap_or_default();
    let (status, why) = match caller.hub().sign_in(&caller.form.text("name"), password, caller.address)? {
        Ok(secret) => return Ok(enter(caller, &secret)),
        Err(Denial::TooManyAttempts { minutes }) => (StatusCode::TOO_MANY_REQUESTS, too_many(caller, minutes)),
        Err(_) => (
            StatusCode::FORBIDDEN,
            tr!(caller, "The name or the password is wrong.", "用户名或密码错误。", "使用者名稱或密碼錯誤。"),
        ),
    };
    Ok((status, sign_in_form(caller, notice(Tone::Bad, why))).into_response())
}

fn spent_link(caller: &PublicRequest) -> Result<Response> {
    if caller.hub().session(caller.cookie(SESSION_COOKIE).unwrap_or_default())?.is_some() {
        return Ok(leave(caller, "/"));
    }
    let why = tr!(
        caller,
        "This link has been used, or has run out. Ask for a new one.",
        "此链接已使用或已过期，请重新申请。",
        "此連結已使用或已過期，請重新索取。"
    );
    Ok((StatusCode::FORBIDDEN, sign_in_form(caller, notice(Tone::Warning, why))).into_response())
}

/// Opening a link does not use it up, since chat programs open every link to show a preview. A browser sends the form
/// by itself, unless that would replace somebody's session.
pub fn welcome(caller: &mut PublicRequest) -> Result<Response> {
    let key = caller.form.text("key");
    let Some(name) = caller.hub().link_holder(&key)? else { return spent_link(caller) };
    let is_signed_in = caller.hub().session(caller.cookie(SESSION_COOKIE).unwrap_or_default())?.is_some();
    Ok(bare(
        caller,
        &tr!(caller, "Welcome", "欢迎", "歡迎"),
        html! {
            form method="post" action=(LINK_PATH) hx-post=[(!is_signed_in).then_some(LINK_PATH)] hx-trigger=[(!is_signed_in).then_some("load")] {
                (hidden("csrf", &caller.csrf)) (hidden("key", key))
                button.primary { (tr!(caller, "Sign in as {name}", "以 {name} 身份登录", "以 {name} 身分登入")) }
            }
        },
    ))
}

pub fn use_link(caller: &mut PublicRequest) -> Result<Response> {
    caller
        .hub()
        .sign_in_by_link(&caller.form.text("key"))?
        .map_or_else(|| spent_link(caller), |secret| Ok(enter(caller, &secret)))
}

pub fn sign_out(v: &UserRequest) -> Result<Response> {
    v.hub().sign_out(&v.session)?;
    let mut response = go("/sign-in")?;
    set_cookie(v, &mut response, SESSION_COOKIE, "", 0);
    Ok(response)
}

pub fn choose_language(caller: &mut PublicRequest) -> Result<Response> {
    let (language, mut response) = (Language::asked_for(&caller.form.text("to")), go(&caller.form.text("next"))?);
    set_cookie(caller, &mut response, LANGUAGE_COOKIE, language.unwrap_or_default().tag(), 365 * 24 * 60 * 60);
    Ok(response)
}

fn password_rule(v: &UserRequest) -> String {
    let (min, max) = (MIN_PASSWORD_CHARS, MAX_PASSWORD_CHARS);
    tr!(
        v,
        "Use {min} to {max} characters, and not your name.",
        "长度 {min} 到 {max} 个字符，不能与用户名相同。",
        "長度 {min} 到 {max} 個字元，不能與使用者名稱相同。"
    )
}

pub fn page(v: &UserRequest) -> Result<Response> {
    let form = post(
        v,
        "/account",
        html! {
            input hidden autocomplete="username" value=(v.session.name);
            @if v.session.needs_old_password { (Field::new(v, "old", tr!(v, "Current password", "当前密码", "目前的密碼")).credential("current-password")) }
            (Field::new(v, "new", tr!(v, "New password", "新密码", "新密碼")).hint(password_rule(v)).credential("new-password"))
            (Field::new(v, "again", tr!(v, "New password again", "确认新密码", "確認新密碼")).credential("new-password"))
            p.hint { (tr!(v, "This signs you out everywhere else.", "其他设备上的登录将全部失效。", "其他裝置上的登入將全部失效。")) }
            div.actions { button.primary { (tr!(v, "Save the password", "保存密码", "儲存密碼")) } }
        },
    );
    Frame::of(v, Section::Account)
        .subtitle(
            html! { (v.session.actor.role.badge(v.language)) " " (super::users::reach(v, v.fleet.sites.as_deref())) },
        )
        .show(html! { div.columns { (card(tr!(v, "Password", "密码", "密碼"), form)) div {} } })
}

pub fn change_password(v: &UserRequest) -> Result<Response> {
    let [old, new, again] = ["old", "new", "again"].map(|name| v.form.raw(name).unwrap_or_default());
    if new != again {
        return Err(Error::invalid(
            "again",
            tr!(v, "The two passwords differ.", "两次输入的密码不一致。", "兩次輸入的密碼不一致。"),
        ));
    }
    v.hub().change_password(&v.session, old, new)?.map_err(|denial| match denial {
        Denial::Unfit => Error::invalid("new", password_rule(v)),
        Denial::Wrong => Error::invalid(
            "old",
            tr!(v, "That is not your current password.", "当前密码不正确。", "目前的密碼不正確。"),
        ),
        Denial::TooManyAttempts { minutes } => Error::invalid("old", too_many(v, minutes)),
    })?;
    go("/account?done")
}
