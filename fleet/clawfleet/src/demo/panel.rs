//! The twin on its cabinet's page in the console: a live picture, and a coin slot, a joystick and a button.

use std::sync::Arc;

use axum::extract::{Extension, Query, RawQuery, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use clawfleet_console::hooks::{LivePanel, Markup, Viewer};
use clawfleet_console::tr;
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
            ("back", "▲", tr!(to, "Back", "向后", "向後")),
            ("left", "◀", tr!(to, "Left", "向左", "向左")),
            ("forward", "▼", tr!(to, "Forward", "向前", "向前")),
            ("right", "▶", tr!(to, "Right", "向右", "向右")),
        ];
        let readings = [
            ("volts", tr!(to, "Coil", "线圈电压", "線圈電壓")),
            ("force", tr!(to, "Claw on prizes", "爪子对奖品的力", "爪子對獎品的力")),
            ("score", tr!(to, "Best drop's score", "最佳落点得分", "最佳落點分數")),
        ];
        let picture =
            tr!(to, "The cabinet, from the front and from above", "机台的正视图和俯视图", "機台的正視圖與俯視圖");
        (*cabinet == self.0.cabinet).then(|| html! {
            link rel="stylesheet" href={ (base) "/twin.css" };
            div.twin data-twin=(base) data-csrf=(csrf) {
                div.picture {
                    canvas width="1200" height="680" role="img" aria-label=(picture) {}
                    p.win role="status" data-shows="win"
                        data-visitor=(tr!(to, "You won a prize!", "你抓到奖品了！", "你夾到獎品了！"))
                        data-other=(tr!(to, "Another player won a prize.", "其他玩家抓到了奖品。", "其他玩家夾到了獎品。")) {}
                }
                div.controls {
                    @if actor.role >= Role::Technician {
                        div.deck {
                            span data-shows="display" title=(tr!(to, "The player's display", "玩家显示屏", "玩家顯示器")) {}
                            button type="button" data-control="coin" { (tr!(to, "Insert a coin", "投币", "投幣")) }
                            div.stick {
                                @for (control, arrow, name) in &stick {
                                    button type="button" data-control=(control) aria-label=(name) { (arrow) "\u{fe0e}" }
                                }
                            }
                            button.primary type="button" data-control="grab" { (tr!(to, "Grab", "下爪", "下爪")) }
                        }
                        p.hint { (tr!(to,
                            "Or press C for a coin, the arrow keys to steer and Space to grab. The simulated players make way for you.",
                            "也可以按 C 投币，用方向键移动，按空格键下爪。模拟玩家会让位给你。",
                            "也可以按 C 投幣，用方向鍵移動，按空白鍵下爪。模擬玩家會讓位給你。")) }
                    }
                    label {
                        input type="checkbox" role="switch";
                        (tr!(to, "Show contacts, forces, the coil and the planner's scores", "显示接触点、受力、线圈电压和规划得分", "顯示接觸點、受力、線圈電壓與規劃分數"))
                    }
                }
                div.overlay {
                    dl.facts { @for (shows, name) in &readings { div { dt { (name) } dd data-shows=(shows) {} } } }
                    p.hint { (tr!(to,
                        "Red lines are the claw's forces on prizes, and green ones the pile's. The larger a yellow dot, the better a drop there; the cross is the best.",
                        "红线是爪子对奖品的力，绿线是奖品堆内的力。黄点越大，落点越好；十字为最佳落点。",
                        "紅線是爪子對獎品的力，綠線是獎品堆內的力。黃點越大，落點越好；十字為最佳落點。")) }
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
