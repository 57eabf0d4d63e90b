//! Settings and policies. Their help in English is the schema's own.

use clawfleet_protocol::schema::Field;
use clawfleet_protocol::settings::Key;

use crate::{Language, tr};

/// How a field is shown.
#[derive(Clone, Debug)]
pub struct Label {
    pub name: String,
    pub help: String,
    pub unit: String,
}

/// A key; its name in the three languages; its help in the two Chinese ones.
type Row = (&'static str, [&'static str; 3], [&'static str; 2]);

const UNSET_IS_STRONG: [&str; 2] =
    ["留空则等于强抓电压；强抓局不会低于强抓电压。", "留空則等於強爪電壓；強爪局不會低於強爪電壓。"];
const TRAVEL: [&str; 2] =
    ["未接远端限位时，按设定速度从原点到远端的时间。", "未接遠端微動開關時，依設定速度從原點到遠端的時間。"];
const REVERSED: [&str; 2] = ["电机接线方向相反。新机台会自动识别。", "馬達接線方向相反。新機台會自動判斷。"];
const SPEED: [&str; 2] = ["占全速的百分比。", "占全速的百分比。"];

#[rustfmt::skip]
const SETTINGS: &[Row] = &[
    ("pricing.currency", ["Currency", "币种", "幣別"], ["机台内还有余额时不能更改。", "機台內還有餘額時無法變更。"]),
    ("pricing.price", ["Price", "单价", "單價"], ["每局的价格。", "每局的價格。"]),
    ("pricing.bundles", ["Bundles", "优惠套餐", "優惠組合"], ["按上一局开始后投入的金额，自动取最划算的组合。", "依上一局開始後投入的金額，自動採用最划算的組合。"]),
    ("pricing.max_credits", ["Most credits", "最多累计局数", "最多累積局數"], ["达到此局数后停止收币。", "達到此局數後停止收幣。"]),
    ("pricing.free_play", ["Free play", "免费玩", "免費遊玩"], ["游戏不扣局数，也不收币。", "遊戲不扣局數，也不收幣。"]),
    ("money.value", ["pulse value", "每脉冲金额", "每脈衝金額"], ["一个脉冲代表的金额。", "一個脈衝代表的金額。"]),
    ("money.min_ms", ["shortest pulse", "最短脉冲", "最短脈衝"], ["更短的脉冲不计。", "更短的脈衝不計。"]),
    ("money.max_ms", ["longest pulse", "最长脉冲", "最長脈衝"], ["更长的脉冲不计。", "更長的脈衝不計。"]),
    ("money.gap_ms", ["shortest gap", "最短间隔", "最短間隔"], ["两个脉冲至少相隔这么久才都计入。低于 20 时，市电干扰可能被当成投币。", "兩個脈衝至少相隔這麼久才都計入。低於 20 時，市電雜訊可能被當成投幣。"]),
    ("game.seconds", ["Aiming time", "游戏时间", "遊戲時間"], ["时间到后自动下爪。", "時間到後自動下爪。"]),
    ("game.mid_air_grab", ["Mid-air grab", "空中抓物", "空中取物"], ["下爪途中再按一次即收爪。", "下爪途中再按一次即收爪。"]),
    ("game.watch_ms", ["Chute watch", "出奖判定时间", "出貨判定時間"], ["松爪后多久之内掉落的礼品仍算本局。", "放爪後多久之內掉落的獎品仍算本局。"]),
    ("motion.timeout_ms", ["Motor timeout", "电机超时", "馬達逾時"], ["电机朝一个方向运行而未到限位的最长时间。", "馬達朝一個方向運轉而未碰到微動開關的最長時間。"]),
    ("motion.x_speed", ["Left–right speed", "左右速度", "左右速度"], SPEED),
    ("motion.y_speed", ["Front–back speed", "前后速度", "前後速度"], SPEED),
    ("motion.z_speed", ["Hoist speed", "升降速度", "升降速度"], SPEED),
    ("motion.soft_start_ms", ["Soft start", "缓启动", "緩啟動"], ["电机加速到设定速度所需的时间。", "馬達加速到設定速度所需的時間。"]),
    ("motion.reverse_pause_ms", ["Pause before reversing", "换向停顿", "換向停頓"], ["电机反转前的停顿时间。", "馬達反轉前的停頓時間。"]),
    ("motion.gate_ms", ["Power gate delay", "电源继电器延时", "電源繼電器延遲"], ["电源继电器吸合所需的时间。", "電源繼電器吸合所需的時間。"]),
    ("motion.x_travel_ms", ["Left–right travel", "左右行程时间", "左右行程時間"], TRAVEL),
    ("motion.y_travel_ms", ["Front–back travel", "前后行程时间", "前後行程時間"], TRAVEL),
    ("motion.cord_ms", ["Cord length", "放绳长度", "下線長度"], ["按设定速度下爪的最长时间。", "依設定速度下爪的最長時間。"]),
    ("motion.x_reversed", ["Left–right motor reversed", "左右电机反向", "左右馬達反向"], REVERSED),
    ("motion.y_reversed", ["Front–back motor reversed", "前后电机反向", "前後馬達反向"], REVERSED),
    ("motion.z_reversed", ["Hoist reversed", "升降电机反向", "升降馬達反向"], REVERSED),
    ("grip.strong_volts", ["Strong grip", "强抓电压", "強爪電壓"], ["有机会中奖的局，一直保持到出奖口。", "有機會夾中的局，一路保持到洞口。"]),
    ("grip.weak_volts", ["Weak grip", "弱抓电压", "弱爪電壓"], ["其余各局在转弱后的抓力。不低于强抓电压时，每局都是强抓。", "其餘各局轉弱後的爪力。不低於強爪電壓時，每局都是強爪。"]),
    ("grip.grab_volts", ["Grip while closing", "收爪电压", "收爪電壓"], UNSET_IS_STRONG),
    ("grip.lift_volts", ["Grip while lifting", "上升电压", "上升電壓"], UNSET_IS_STRONG),
    ("grip.guarantee_volts", ["Grip under the guarantee", "保夹电压", "保夾電壓"], ["留空则等于强抓电压，且不能更低。", "留空則等於強爪電壓，且不能更低。"]),
    ("grip.weaken_percent", ["Height where it weakens", "转弱高度", "轉弱高度"], ["上升到多高时转弱；100 为到顶。", "上升到多高時轉弱；100 為到頂。"]),
    ("grip.grab_ms", ["Closing time", "收爪时间", "收爪時間"], ["收爪多久后开始上升。", "收爪多久後開始上升。"]),
    ("grip.fallback", ["Fallback grip", "备用抓力", "備用爪力"], ["策略未给出有效结果时使用。", "策略未給出有效結果時使用。"]),
    ("grip.supply_volts", ["Coil supply", "线圈电源电压", "線圈電源電壓"], ["带负载实测；任何抓力都不能超过它。", "在負載下實測；任何爪力都不能超過它。"]),
    ("grip.max_on_ms", ["Longest time on", "线圈最长通电时间", "線圈最長通電時間"], ["超过即报故障。", "超過即視為故障。"]),
    ("grip.heat_budget_s", ["Heat budget", "线圈发热上限", "線圈發熱上限"], ["以 48 V 下的秒数计。余量不足时，下一局会等待冷却。", "以 48 V 下的秒數計。餘裕不足時，下一局會等待冷卻。"]),
    ("grip.cooling_percent", ["Duty rating", "线圈通电率", "線圈通電率"], ["线圈在 48 V 下可长期通电的时间比例。", "線圈在 48 V 下可長期通電的時間比例。"]),
    ("payout", ["Payout policy", "出奖策略", "出貨策略"], ["策略及其参数。", "策略及其參數。"]),
    ("guarantee.amount", ["Guarantee", "保夹金额", "保證取物金額"], ["自上次出奖起累计到此金额后，一直免费强抓直到出奖。0 为关闭。", "自上次出貨起累積到此金額後，持續免費強爪直到出貨。0 為關閉。"]),
    ("guarantee.max_free_games", ["Most free games", "保夹免费局上限", "保夾免費局上限"], ["免费强抓这么多局仍未出奖，就呼叫店员。", "免費強爪這麼多局仍未出貨，就呼叫店員。"]),
    ("prize.value", ["Prize value", "礼品价值", "獎品價值"], ["机台内最贵的礼品。仅在当地规则有限制时需要。", "機台內最貴的獎品。僅在當地規則有限制時需要。"]),
    ("prize.max_ms", ["Slowest prize", "礼品最长通过时间", "獎品最長通過時間"], ["礼品遮挡光眼的最长时间。更久则视为手或卡住的物品。", "獎品遮住電眼的最長時間。更久則視為手或卡住的物品。"]),
    ("prize.max_per_hour", ["Most prizes an hour", "每小时出奖上限", "每小時出貨上限"], ["超过即暂停营业。0 为关闭。", "超過即暫停營業。0 為關閉。"]),
    ("prize.miss_alert", ["Misses before an alert", "强抓未中告警局数", "強爪未中警示局數"], ["连续这么多局强抓未出奖即告警。0 为关闭。", "連續這麼多局強爪未出貨即警示。0 為關閉。"]),
    ("prize.miss_limit", ["Misses before an attendant", "强抓未中停机局数", "強爪未中停機局數"], ["连续这么多局强抓未出奖即呼叫店员。0 为关闭。", "連續這麼多局強爪未出貨即呼叫店員。0 為關閉。"]),
    ("prize.drift_alert", ["Drift before an alert", "出奖偏差告警", "出貨偏差警示"], ["最近约 500 局的出奖数与目标相差这么多即告警。0 为关闭。", "最近約 500 局的出貨數與目標相差這麼多即警示。0 為關閉。"]),
    ("tilt.warnings", ["Tilt warnings", "摇晃警告次数", "搖晃警告次數"], ["超过此次数即松爪并锁机。", "超過此次數即放爪並鎖機。"]),
    ("tilt.lockout_s", ["Tilt lockout", "摇晃锁机时间", "搖晃鎖機時間"], ["锁机持续多久。", "鎖機持續多久。"]),
    ("cabinet.attract_s", ["Attract flash", "招客闪灯间隔", "攬客閃燈間隔"], ["无人玩时每隔多久闪灯。0 为不闪。", "無人遊玩時每隔多久閃燈。0 為不閃。"]),
    ("cabinet.service_timeout_s", ["Service timeout", "维护模式超时", "維修模式逾時"], ["无操作多久后退出维护模式。", "無操作多久後離開維修模式。"]),
    ("cabinet.meter_unit", ["Coin meter unit", "投币码表单位", "投幣計數器單位"], ["码表每跳一次代表的金额。留空则等于投币器 1 的金额。", "計數器每跳一次代表的金額。留空則等於投幣器 1 的金額。"]),
];

/// By `policy.parameter`.
#[rustfmt::skip]
const PARAMETERS: &[Row] = &[
    ("skill.hold", ["Grip", "抓力", "爪力"], ["每一局的抓力。", "每一局的爪力。"]),
    ("fixed.games", ["Games in a cycle", "每轮局数", "每輪局數"], ["每轮的最后一局为强抓。", "每輪的最後一局為強爪。"]),
    ("fixed.random_phase", ["Random start", "随机起点", "隨機起點"], ["首轮从随机位置开始，避免新机台同时出奖。", "第一輪從隨機位置開始，避免新機台同時出貨。"]),
    ("random.games", ["Games in a cycle", "每轮局数", "每輪局數"], ["一轮包含多少局。", "一輪包含多少局。"]),
    ("random.wins", ["Strong games in a cycle", "每轮强抓局数", "每輪強爪局數"], ["在一轮中随机分布。", "在一輪中隨機分布。"]),
    ("random.spread_volts", ["Weak grip spread", "弱抓浮动", "弱爪浮動"], ["弱抓电压上下随机浮动的最大幅度。", "弱爪電壓上下隨機浮動的最大幅度。"]),
    ("feedback.games", ["Games in a cycle", "每轮局数", "每輪局數"], ["一轮包含多少局。", "一輪包含多少局。"]),
    ("feedback.wins", ["Prizes in a cycle", "每轮出奖数", "每輪出貨數"], ["一轮应出多少个礼品。", "一輪應出多少個獎品。"]),
    ("feedback.vending", ["Play until won", "贩卖模式", "販賣模式"], ["每轮最后一局免费重玩，直到出奖。", "每輪最後一局免費重玩，直到出貨。"]),
    ("adaptive.win_rate", ["Win rate", "目标出奖率", "目標出貨率"], ["0 到 1。填此项，或填礼品成本和返奖比例。", "0 到 1。填此欄，或填獎品成本與回饋比例。"]),
    ("adaptive.prize_cost", ["Prize cost", "礼品成本", "獎品成本"], ["一个礼品的进货价。", "一個獎品的進貨價。"]),
    ("adaptive.payout_percent", ["Payout share", "返奖比例", "回饋比例"], ["礼品成本应占营收的比例。", "獎品成本應占營收的比例。"]),
    ("adaptive.strong_every", ["A strong game at least every", "强抓最大间隔", "強爪最大間隔"], ["即使已超出目标，每这么多局也至少有一局强抓。", "即使已超出目標，每這麼多局也至少有一局強爪。"]),
    ("adaptive.streak_bonus", ["Streak bonus", "连玩加成", "連玩加成"], ["连续未中时提前给出机会，不改变总体出奖率。", "連續未中時提早給出機會，不改變整體出貨率。"]),
];

fn label(language: Language, rows: &[Row], key: &str, english_help: &str) -> Option<Label> {
    let (_, names, [simplified, traditional]) = rows.iter().find(|(known, ..)| *known == key)?;
    // Forms show labels and not keys, and take money in major units.
    let english_help =
        english_help.replace("`strong_volts`", "the strong grip").replace("`money.coin1.value`", "coin 1's value");
    let english_help = english_help.replace('`', "").replace(", in minor units", "");
    let unit = match key.rsplit(['_', '.']).next() {
        Some("ms") => "ms",
        Some("s" | "seconds") => language.pick(["s", "秒", "秒"]),
        Some("volts") => "V",
        Some("percent" | "speed") => "%",
        _ => "",
    };
    let help = tr!(language, "{english_help}", "{simplified}", "{traditional}");
    Some(Label { name: language.pick(*names).to_owned(), help, unit: unit.to_owned() })
}

/// A setting or a lock, by its dotted key.
pub fn setting(language: Language, key: &str) -> Option<Label> {
    if let Some(pattern) = key.strip_prefix("locked.") {
        let what =
            group(language, pattern).or_else(|| Some(setting(language, Key::find(pattern)?.name.as_str())?.name))?;
        let name = tr!(language, "Lock: {what}", "锁定：{what}", "鎖定：{what}");
        return Some(Label { name, help: String::new(), unit: String::new() });
    }
    let help = Key::find(key)?.help;
    match key.split('.').collect::<Vec<_>>().as_slice() {
        ["money", source, field] => {
            let label = label(language, SETTINGS, &format!("money.{field}"), help)?;
            Some(Label { name: format!("{} {}", input(language, source), label.name), ..label })
        }
        _ => label(language, SETTINGS, key, help),
    }
}

/// A policy's parameter. A plugin that is not bundled speaks for itself.
pub fn parameter(language: Language, policy: &str, field: &Field) -> Label {
    label(language, PARAMETERS, &format!("{policy}.{}", field.name), &field.help).unwrap_or_else(|| Label {
        name: field.name.clone(),
        help: field.help.clone(),
        unit: String::new(),
    })
}

/// The keys that begin with `name`.
#[rustfmt::skip]
pub fn group(language: Language, name: &str) -> Option<String> {
    Some(language.pick(match name {
        "payout" => ["Odds", "出奖率", "出貨率"],
        "pricing" => ["Pricing", "定价", "定價"],
        "guarantee" => ["Guarantee", "保夹", "保證取物"],
        "grip" => ["Grip", "抓力", "爪力"],
        "game" => ["Game", "游戏", "遊戲"],
        "prize" => ["Prize checks", "出奖监控", "出貨監控"],
        "money" => ["Acceptors", "收款设备", "收款裝置"],
        "motion" => ["Motors", "电机", "馬達"],
        "tilt" => ["Tilt", "防摇", "防搖"],
        "cabinet" => ["Lamp, meter and service", "灯光、码表和维护", "燈光、計數器與維修"],
        "locked" => ["Locks on the cabinet's menu", "机台菜单锁定", "機台選單鎖定"],
        _ => return None,
    }).to_owned())
}

/// A policy's name, and what it does.
#[rustfmt::skip]
pub fn policy(language: Language, name: &str) -> (String, &'static str) {
    let (names, about) = match name {
        "skill" => (["Skill", "纯技巧", "純技術"], ["The same grip in every game", "每局抓力相同", "每局爪力相同"]),
        "fixed" => (["Fixed", "固定间隔", "固定間隔"], ["Every Nth game is strong", "每隔固定局数强抓一次", "每隔固定局數強爪一次"]),
        "random" => (["Random", "随机", "隨機"], ["Strong games at random places", "强抓局随机分布", "強爪局隨機分布"]),
        "feedback" => (["Feedback", "按出奖计", "依出貨計"], ["So many prizes in so many games", "每轮出固定数量的礼品", "每輪出固定數量的獎品"]),
        "adaptive" => (["Adaptive", "自适应", "自動調整"], ["Steers to a win rate or a payout share", "自动趋近目标出奖率或返奖比例", "自動趨近目標出貨率或回饋比例"]),
        _ => return (name.to_owned(), language.pick(["A plugin of your own", "自定义插件", "自訂外掛"])),
    };
    (language.pick(names).to_owned(), language.pick(about))
}

/// One value of a flag or a choice.
pub fn option(language: Language, value: &str) -> String {
    match value {
        "true" => tr!(language, "On", "开", "開"),
        "false" => tr!(language, "Off", "关", "關"),
        "weak" => tr!(language, "Weak", "弱抓", "弱爪"),
        "strong" => tr!(language, "Strong", "强抓", "強爪"),
        _ => value.to_owned(),
    }
}

#[rustfmt::skip]
pub fn input(to: Language, name: &str) -> String {
    match name {
        "coin1" => tr!(to, "Coin 1", "投币器 1", "投幣器 1"),
        "coin2" => tr!(to, "Coin 2", "投币器 2", "投幣器 2"),
        "bill" => tr!(to, "Notes", "纸币器", "紙鈔機"),
        "cashless" => tr!(to, "Card reader", "刷卡器", "讀卡機"),
        _ => name.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use clawfleet_protocol::settings::keys;

    use super::*;

    #[test]
    fn every_setting_and_its_group_is_translated() {
        for key in keys() {
            let label =
                setting(Language::Traditional, &key.name).unwrap_or_else(|| panic!("{} has no label", key.name));
            assert!(!label.name.is_ascii() && !label.help.is_ascii(), "{}", key.name);
            assert!(group(Language::Simplified, key.name.split('.').next().unwrap()).is_some(), "{}", key.name);
        }
    }
}
