//! A ledger's entries, as lines of a timeline.

use clawfleet_hub::auth::users::AUTHOR_PREFIX;
use clawfleet_protocol::event::{Basis, End, Event, Funding, Interruption, Meter, MoneyClass, PrizeSource, Start};

use super::settings::input;
use super::{Translated, action, causes, setting};
use crate::format::{games, money_text};
use crate::tone::Tone;
use crate::{Language, tr};

/// What happened, and more about it.
#[derive(Debug)]
pub struct Line {
    pub tone: Tone,
    pub what: String,
    pub details: Vec<String>,
}

fn by(to: Language, author: &str) -> String {
    // A cabinet marks the authors of the fleet's settings.
    let author = author.strip_prefix("fleet: ").unwrap_or(author);
    let name = author.strip_prefix(AUTHOR_PREFIX).unwrap_or(author);
    if name.is_empty() { String::new() } else { tr!(to, "by {name}", "操作人 {name}", "操作者 {name}") }
}

#[rustfmt::skip]
pub fn event(to: Language, event: &Event) -> Line {
    use Tone::*;
    let say = |texts| to.pick(texts).to_owned();
    let (tone, what, mut details) = match event {
        Event::Money { input: source, amount, currency, class, purchase, payment, .. } => {
            let money = money_text(*amount, *currency);
            let what = match class {
                MoneyClass::Test => tr!(to, "{money} as a test", "测试投入 {money}", "測試投入 {money}"),
                _ => tr!(to, "{money} paid", "收款 {money}", "收款 {money}"),
            };
            let source = if payment.is_some() { say(["By phone", "手机支付", "行動支付"]) } else { input(to, &source.to_string()) };
            let bought = games(to, purchase.bought.saturating_add(purchase.bonus));
            let bought = (purchase.bought > 0).then(|| tr!(to, "buys {bought}", "获得 {bought}", "獲得 {bought}"));
            (if *class == MoneyClass::Test { Plain } else { Busy }, what, vec![source, bought.unwrap_or_default()])
        }
        Event::Rejected { input: source, count, width_us } => {
            let what = tr!(to, "Pulse rejected", "无效脉冲，未计入", "無效脈衝，未計入");
            let times = if *count > 1 { format!("× {count}") } else { String::new() };
            (Warning, what, vec![input(to, &source.to_string()), format!("{} ms", *width_us as f64 / 1000.0), times])
        }
        Event::Start(start) => started(to, start),
        Event::End(end) => ended(to, end),
        Event::Drop => (Plain, say(["Claw dropped", "下爪", "下爪"]), vec![]),
        Event::Prize { source, author, .. } => {
            let (tone, what) = match source {
                PrizeSource::Game => (Good, ["Prize seen", "测到礼品", "偵測到獎品"]),
                PrizeSource::Stray => (Warning, ["Prize outside a game", "游戏外出奖", "非遊戲中出貨"]),
                PrizeSource::Booked => (Good, ["Prize booked by hand", "手动补记出奖", "手動補登出貨"]),
                PrizeSource::Test => (Plain, ["Prize in a test", "测试出奖", "測試出貨"]),
            };
            (tone, say(what), vec![by(to, author)])
        }
        Event::Exchange(purchase) => (Plain, say(["Part credit became games at the new price", "余额按新价格折成局数", "餘額依新價格換成局數"]), vec![games(to, purchase.bought)]),
        Event::Credit { plays, author, reason, .. } => {
            let games = games(to, *plays);
            (Busy, tr!(to, "{games} given", "赠送 {games}", "贈送 {games}"), vec![by(to, author), reason.clone()])
        }
        Event::Command { action: done, author, reason, .. } => (Plain, action(to, done), vec![by(to, author), reason.clone()]),
        Event::Cancelled { id, author } => (Plain, say(["Command cancelled before it acted", "指令已取消，未执行", "指令已取消，未執行"]), vec![id.clone(), by(to, author)]),
        Event::Settings(change) => {
            let names = change.changed.iter().map(|key| setting(to, key).map_or_else(|| key.clone(), |label| label.name));
            let names = names.collect::<Vec<_>>().join(to.pick([", ", "、", "、"]));
            (Plain, say(["Settings applied", "设置已生效", "設定已生效"]), vec![names, by(to, &change.author)])
        }
        Event::Fault { name, detail } | Event::Alert { name, detail } => (name.words().0, name.word(to), vec![detail.clone(), causes(to, *name)]),
        Event::Cleared { name, author } => {
            let name = name.word(to);
            (Good, tr!(to, "Cleared: {name}", "已解除：{name}", "已解除：{name}"), vec![by(to, author)])
        }
        Event::Tilt { lockout: true } => (Bad, say(["Shaken, and locked", "被摇晃，已锁机", "遭搖晃，已鎖機"]), vec![]),
        Event::Tilt { lockout: false } => (Warning, say(["Tilt warning", "摇晃警告", "搖晃警告"]), vec![]),
        Event::GuaranteeReset { author, reason, .. } => (Warning, say(["Guarantee reset", "保夹进度已清零", "保夾進度已歸零"]), vec![by(to, author), reason.clone()]),
        Event::WriteOff { author, games: count, reason, .. } => (Warning, say(["Credit written off", "余额已核销", "餘額已註銷"]), vec![games(to, *count), by(to, author), reason.clone()]),
        Event::Restore { author, .. } => (Plain, say(["Totals restored from the last SD card", "已接续旧 SD 卡的数据", "已接續舊 SD 卡的資料"]), vec![by(to, author)]),
        Event::Collection { author, currency, totals } => (Plain, say(["Cash box emptied", "已清钱箱", "已清空錢箱"]), vec![money_text(totals.cash, *currency), by(to, author)]),
        Event::Meter { meter: Meter::Coin } => (Plain, say(["Coin meter clicked", "投币码表跳动", "投幣計數器跳動"]), vec![]),
        Event::Meter { meter: Meter::Prize } => (Plain, say(["Prize meter clicked", "出奖码表跳动", "出貨計數器跳動"]), vec![]),
        Event::Door { open: true } => (Warning, say(["Door opened", "开门", "開門"]), vec![]),
        Event::Door { open: false } => (Plain, say(["Door shut", "关门", "關門"]), vec![]),
        Event::Pin { wrong_in_a_row: 0 } => (Plain, say(["Right PIN after wrong ones", "输错后输入了正确的 PIN", "輸錯後輸入了正確的 PIN"]), vec![]),
        Event::Pin { wrong_in_a_row } => (Warning, say(["Wrong PIN", "PIN 输错", "PIN 輸入錯誤"]), vec![format!("× {wrong_in_a_row}")]),
        Event::Service { on: true } => (Plain, say(["Service mode began", "进入维护模式", "進入維修模式"]), vec![]),
        Event::Service { on: false } => (Plain, say(["Service mode ended", "退出维护模式", "離開維修模式"]), vec![]),
        Event::Boot { software, .. } => (Plain, say(["Started", "开机", "開機"]), vec![software.clone()]),
        Event::Stop => (Plain, say(["Shut down", "关机", "關機"]), vec![]),
        Event::Keys { .. } => (Plain, say(["Trusted keys changed", "信任的密钥已更换", "信任的金鑰已更換"]), vec![]),
        Event::Epoch { reason, .. } => (Plain, say(["Ledger began", "账本起算", "帳本起算"]), vec![reason.clone()]),
        Event::Gap { reason, .. } => (Bad, say(["Ledger entries lost", "账本记录丢失", "帳本紀錄遺失"]), vec![reason.clone()]),
        Event::Repair { detail } => (Warning, say(["Ledger repaired", "账本已修复", "帳本已修復"]), vec![detail.clone()]),
    };
    details.retain(|detail| !detail.is_empty());
    Line { tone, what, details }
}

#[rustfmt::skip]
fn started(to: Language, start: &Start) -> (Tone, String, Vec<String>) {
    let what = if start.strong { ["Game with a strong grip", "开始游戏：强抓", "開始遊戲：強爪"] } else { ["Game with a weak grip", "开始游戏：弱抓", "開始遊戲：弱爪"] };
    let [grab, lift, carry] = start.grip.stages();
    let grip = tr!(to, "closes at {grab}, lifts at {lift}, carries at {carry}", "收爪 {grab}，上升 {lift}，运送 {carry}", "收爪 {grab}，上升 {lift}，運送 {carry}");
    let funding = to.pick(match start.funding {
        Funding::Paid => ["Paid", "付费", "付費"],
        Funding::Bonus => ["Bonus", "套餐赠送", "優惠贈送"],
        Funding::Remote => ["Given", "后台赠送", "後台贈送"],
        Funding::Guarantee => ["Free under the guarantee", "保夹免费", "保夾免費"],
        Funding::FreePlay => ["Free play", "免费玩", "免費遊玩"],
        Funding::Test => ["Test", "测试", "測試"],
    });
    let basis = match start.basis {
        Basis::Policy => {
            let name = start.policy.as_ref().map(|policy| super::policy(to, &policy.name).0).unwrap_or_default();
            tr!(to, "policy: {name}", "策略：{name}", "策略：{name}")
        }
        Basis::Guarantee => tr!(to, "grip of the guarantee", "保夹抓力", "保夾爪力"),
        Basis::Fallback => tr!(to, "fallback grip", "备用抓力", "備用爪力"),
        Basis::Fixed => tr!(to, "grip fixed by local rules", "抓力由当地规则固定", "爪力由當地規則固定"),
        Basis::Test | Basis::Unknown => String::new(),
    };
    (Tone::Plain, to.pick(what).to_owned(), vec![funding.to_owned(), grip, basis])
}

#[rustfmt::skip]
fn ended(to: Language, end: &End) -> (Tone, String, Vec<String>) {
    let (tone, what) = match (end.voided, end.prizes) {
        (true, _) => (Tone::Warning, ["Game voided, credit returned", "本局作废，已退回局数", "本局作廢，已退回局數"]),
        (false, 0) => (Tone::Plain, ["Game ended with no prize", "游戏结束，未中奖", "遊戲結束，未夾中"]),
        (false, _) => (Tone::Good, ["Game won", "游戏结束，中奖", "遊戲結束，夾中"]),
    };
    let cause = end.interrupted.map(|cause| match cause {
        Interruption::Fault => ["Cut short by a fault", "因故障中断", "因故障中斷"],
        Interruption::Power => ["Cut short by a loss of power", "因断电中断", "因斷電中斷"],
        Interruption::Stop => ["Cut short by a shutdown", "因关机中断", "因關機中斷"],
        Interruption::Unknown => ["Cut short", "已中断", "已中斷"],
    });
    let free = (!end.voided && !end.charged).then_some(["Not charged", "未扣费", "未扣款"]);
    let blind = end.blind.then_some(["The prize sensor could not see", "光眼当时无法检测", "電眼當時無法偵測"]);
    (tone, to.pick(what).to_owned(), [cause, free, blind].into_iter().flatten().map(|texts| to.pick(texts).to_owned()).collect())
}
