//! The twin on its cabinet's page in the console: a live picture, and a coin slot, a joystick and a button.

use clawfleet_language::t;
use std::sync::Arc;

use axum::extract::{Extension, Query, RawQuery, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use clawfleet_console::hooks::{LivePanel, Markup, Viewer};

use clawfleet_hub::Role;
use maud::html;

use super::twin::{CONTROLS, Twin};

const SCRIPT: &str = include_str!("../../assets/twin.js");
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
        (*cabinet == self.0.cabinet).then(|| html! {
            link rel="stylesheet" href={ (base) "/twin.css" };
            div.twin data-twin=(base) data-csrf=(csrf) {
                div.picture {
                    canvas width="1200" height="680" role="img" aria-label=(picture) {}
                    p.win role="status" data-shows="win"
                        data-visitor=(t!(to, "simulator-you-won-prize"))
                        data-other=(t!(to, "simulator-another-player-won-prize")) {}
                }
                div.controls {
                    @if actor.role >= Role::Technician {
                        div.deck {
                            span data-shows="display" title=(t!(to, "simulator-the-players-display")) {}
                            button type="button" data-control="coin" { (t!(to, "simulator-insert-a-coin")) }
                            div.stick {
                                @for (control, arrow, name) in &stick {
                                    button type="button" data-control=(control) aria-label=(name) { (arrow) "\u{fe0e}" }
                                }
                            }
                            button.primary type="button" data-control="grab" { (t!(to, "simulator-grab")) }
                        }
                        p.hint { (t!(to, "simulator-or-press-c-for")) }
                    }
                    label {
                        input type="checkbox" role="switch";
                        (t!(to, "simulator-show-contacts-forces-coil"))
                    }
                }
                div.overlay {
                    dl.facts { @for (shows, name) in &readings { div { dt { (name) } dd data-shows=(shows) {} } } }
                    p.hint { (t!(to, "simulator-red-lines-claws-forces-on")) }
                }
            }
            script type="module" src={ (base) "/twin.js" } {}
        })
    }

    fn routes(&self) -> axum::Router {
        axum::Router::new()
            .route("/twin.js", get(async || ([(header::CONTENT_TYPE, "text/javascript; charset=utf-8")], SCRIPT)))
            .route("/twin.css", get(async || ([(header::CONTENT_TYPE, "text/css; charset=utf-8")], STYLE)))
            .route("/frame", get(frame))
            .route("/press", post(async |twin, viewer, control| work(twin, viewer, control, true).await))
            .route("/release", post(async |twin, viewer, control| work(twin, viewer, control, false).await))
            .with_state(Arc::clone(&self.0))
    }
}

#[derive(Debug, serde::Deserialize)]
struct Control {
    control: String,
}

async fn frame(twin: State<Arc<Twin>>, viewer: Extension<Viewer>, RawQuery(query): RawQuery) -> Response {
    let step = if query.as_deref() == Some("all") { "frame all" } else { "frame" };
    on_twin(twin, viewer, move |twin| Ok(([(header::CONTENT_TYPE, "application/json")], twin.ask(step)?))).await
}

/// A player's controls, and no other input: nobody opens the door or enters service mode from here.
async fn work(twin: State<Arc<Twin>>, viewer: Extension<Viewer>, asked: Query<Control>, on: bool) -> Response {
    let step = match (CONTROLS.iter().find(|control| control.name() == asked.control), asked.control == "coin", on) {
        (Some(control), _, true) => format!("on {control}"),
        (Some(control), _, false) => format!("off {control}"),
        (None, true, true) => "pulse coin1 50 50".to_owned(),
        (None, true, false) => return StatusCode::NO_CONTENT.into_response(),
        (None, false, _) => {
            return (StatusCode::BAD_REQUEST, "use coin, left, right, forward, back or grab").into_response();
        }
    };
    on_twin(twin, viewer, move |twin| twin.touch(&step).map(|()| StatusCode::NO_CONTENT)).await
}

async fn on_twin<R: IntoResponse>(
    State(twin): State<Arc<Twin>>,
    Extension(viewer): Extension<Viewer>,
    ask: impl FnOnce(&Twin) -> anyhow::Result<R> + Send + 'static,
) -> Response {
    // The console has checked that they may see the cabinet in the address, and that need not be this one.
    if viewer.cabinet != twin.cabinet {
        return StatusCode::NOT_FOUND.into_response();
    }
    let answer =
        move || ask(&twin).map_err(|error| (StatusCode::SERVICE_UNAVAILABLE, error.to_string())).into_response();
    tokio::task::spawn_blocking(answer).await.unwrap_or_else(|_| StatusCode::INTERNAL_SERVER_ERROR.into_response())
}
