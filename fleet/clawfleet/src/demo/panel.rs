//! The twin on its cabinet's page in the console: a live picture, and a coin slot, a joystick and a button.

use std::sync::Arc;

use axum::extract::{Extension, Query, RawQuery, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use clawfleet_console::hooks::{LivePanel, Markup, Viewer};

use clawfleet_hub::Role;
use clawfleet_language::{Language, t};
use clawfleet_plugin::hardware::Input;
use clawfleet_twin::{Layout, Mechanism};
use maud::html;

use super::twin::{CONTROLS, Twin};

const SCRIPT: &str = include_str!("../../assets/twin.js");
const DRAWING: &str = include_str!("../../assets/drawing.js");
const STYLE: &str = include_str!("../../assets/twin.css");

#[derive(Debug)]
pub struct Panel(pub Arc<Twin>);

impl LivePanel for Panel {
    fn show(&self, Viewer { cabinet, actor, language: to, base, csrf }: &Viewer) -> Option<Markup> {
        let stick = [
            ("back", "▲", t!(to, "simulator-back")),
            ("left", "◀", t!(to, "simulator-left")),
            ("forward", "▼", t!(to, "simulator-forward")),
            ("right", "▶", t!(to, "simulator-right")),
        ];
        let readings = [
            ("volts", t!(to, "simulator-coil")),
            ("force", t!(to, "simulator-claw-on-prizes-name")),
            ("score", t!(to, "simulator-best-drops-score")),
        ];
        let picture = t!(to, "simulator-cabinet-from-front-and");
        let (layout, is_match) = (self.0.spec.cabinet.layout, self.0.claws.len() > 1);
        if self.0.claw_of(cabinet)? > 0 {
            let first = &self.0.claws[0].cabinet;
            return Some(html! { p { a href={ "/cabinets/" (first) } { (t!(to, "simulator-second-claw", first)) } } });
        }
        Some(html! {
            link rel="stylesheet" href={ (base) "/twin.css" };
            div.twin data-twin=(base) data-csrf=(csrf) {
                div.picture {
                    canvas width="1200" height="680" role="img" aria-label=(picture)
                        data-idle=(t!(to, "simulator-idle")) data-seek=(t!(to, "simulator-seek"))
                        data-grab=(t!(to, "simulator-grab")) data-return=(t!(to, "simulator-return")) {}
                    p.win role="status" data-shows="win"
                        data-visitor=(t!(to, "simulator-you-won-prize"))
                        data-other=(t!(to, "simulator-another-player-won-prize")) {}
                }
                div.controls {
                    @if is_match { (scores(*to, layout)) }
                    @if actor.role >= Role::Technician {
                        div.deck {
                            span data-shows="display" title=(t!(to, "simulator-the-players-display")) {}
                            @if !is_match { button type="button" data-control="coin" { (t!(to, "simulator-insert-a-coin")) } }
                            div.stick {
                                @for (control, arrow, name) in &stick {
                                    button type="button" data-control=(control) aria-label=(name) { (arrow) "\u{fe0e}" }
                                }
                            }
                            button.primary type="button" data-control="grab" { (t!(to, "simulator-grab")) }
                        }
                        @match layout {
                            Layout::Single => p.hint { (t!(to, "simulator-or-press-c-for")) },
                            Layout::Versus => p.hint { (t!(to, "simulator-versus-goal")) " " (t!(to, "simulator-match-keys")) },
                            Layout::CoOp => p.hint { (t!(to, "simulator-co-op-goal")) " " (t!(to, "simulator-match-keys")) },
                        }
                    }
                    label {
                        input type="checkbox" role="switch";
                        (t!(to, "simulator-show-contacts-forces-coil"))
                    }
                }
                div.overlay {
                    dl.facts { @for (shows, name) in &readings { div { dt { (name) } dd data-shows=(shows) {} } } }
                    p.hint {
                        (t!(to, "simulator-red-lines-claws-forces-on")) " " (t!(to, "simulator-intent-legend"))
                        @if self.0.spec.cabinet.mechanism == Mechanism::Arm { " " (t!(to, "simulator-arm-legend")) }
                        @if is_match { " " (t!(to, "simulator-match-legend")) }
                    }
                }
            }
            script type="module" src={ (base) "/twin.js" } {}
        })
    }

    fn routes(&self) -> axum::Router {
        axum::Router::new()
            .route("/twin.js", get(async || script(SCRIPT)))
            .route("/drawing.js", get(async || script(DRAWING)))
            .route("/twin.css", get(async || ([(header::CONTENT_TYPE, "text/css; charset=utf-8")], STYLE)))
            .route("/frame", get(frame))
            .route("/press", post(async |twin, viewer, control| work(twin, viewer, control, true).await))
            .route("/release", post(async |twin, viewer, control| work(twin, viewer, control, false).await))
            .with_state(Arc::clone(&self.0))
    }
}

fn script(text: &'static str) -> impl IntoResponse {
    ([(header::CONTENT_TYPE, "text/javascript; charset=utf-8")], text)
}

fn scores(to: Language, layout: Layout) -> Markup {
    let games = ("games", t!(to, "simulator-games"));
    let columns = match layout {
        Layout::CoOp => vec![("shared", t!(to, "simulator-shared-score")), games],
        _ => vec![("first", t!(to, "simulator-blue")), games, ("second", t!(to, "simulator-orange"))],
    };
    html! {
        dl.scores data-waiting=(t!(to, "simulator-match-waiting")) data-playing=(t!(to, "simulator-match-playing"))
            data-first=(t!(to, "simulator-blue-wins")) data-second=(t!(to, "simulator-orange-wins"))
            data-draw=(t!(to, "simulator-draw")) data-together=(t!(to, "simulator-match-over"))
            data-nothing=(t!(to, "simulator-match-lost")) {
            @for (score, name) in columns { div { dt { (name) } dd data-score=(score) {} } }
        }
    }
}

#[derive(Debug, serde::Deserialize)]
struct Control {
    control: String,
}

async fn frame(twin: State<Arc<Twin>>, viewer: Extension<Viewer>, RawQuery(query): RawQuery) -> Response {
    let step = if query.as_deref() == Some("all") { "frame all" } else { "frame" };
    on_twin(twin, viewer, move |twin| Ok(([(header::CONTENT_TYPE, "application/json")], twin.claws[0].ask(step)?)))
        .await
}

/// A player's controls, and no other input: nobody opens the door or enters service mode from here.
async fn work(twin: State<Arc<Twin>>, viewer: Extension<Viewer>, asked: Query<Control>, on: bool) -> Response {
    let second = asked.control.strip_prefix("second-").filter(|_| twin.claws.len() > 1);
    let (claw, name) = second.map_or((0, asked.control.as_str()), |name| (1, name));
    // In versus the second claw faces the first, but both visitors steer by the same picture.
    let is_facing = claw == 1 && twin.spec.cabinet.layout == Layout::Versus;
    let control = CONTROLS.into_iter().find(|control| control.name() == name);
    let step = match (control.map(|control| if is_facing { opposite(control) } else { control }), name == "coin", on) {
        (Some(control), _, true) => format!("on {control}"),
        (Some(control), _, false) => format!("off {control}"),
        (None, true, true) => "pulse coin1 50 50".to_owned(),
        (None, true, false) => return StatusCode::NO_CONTENT.into_response(),
        (None, false, _) => {
            return (StatusCode::BAD_REQUEST, "use coin, left, right, forward, back or grab").into_response();
        }
    };
    on_twin(twin, viewer, move |twin| twin.claws[claw].touch(&step).map(|()| StatusCode::NO_CONTENT)).await
}

const fn opposite(control: Input) -> Input {
    match control {
        Input::Left => Input::Right,
        Input::Right => Input::Left,
        Input::Forward => Input::Back,
        Input::Back => Input::Forward,
        other => other,
    }
}

async fn on_twin<R: IntoResponse>(
    State(twin): State<Arc<Twin>>,
    Extension(viewer): Extension<Viewer>,
    ask: impl FnOnce(&Twin) -> anyhow::Result<R> + Send + 'static,
) -> Response {
    // The console has checked that they may see the cabinet in the address, and that need not be this one.
    if viewer.cabinet != twin.claws[0].cabinet {
        return StatusCode::NOT_FOUND.into_response();
    }
    let answer =
        move || ask(&twin).map_err(|error| (StatusCode::SERVICE_UNAVAILABLE, error.to_string())).into_response();
    tokio::task::spawn_blocking(answer).await.unwrap_or_else(|_| StatusCode::INTERNAL_SERVER_ERROR.into_response())
}
