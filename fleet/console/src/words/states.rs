//! Roles, states and actions.

use clawfleet_hub::Role;
use clawfleet_hub::accounting::payments::PaymentState;
use clawfleet_hub::alerts::AlertKind;
use clawfleet_hub::control::commands::CommandState;
use clawfleet_hub::control::rollout::{MemberState, RolloutState};
use clawfleet_hub::management::cabinets::Sync;
use clawfleet_hub::management::import::Outcome;
use clawfleet_hub::registry::findings::FindingKind;
use clawfleet_protocol::message::Action;
use clawfleet_protocol::status::State;

use super::Translated;
use crate::tone::Tone;
use crate::{Language, format, tr};

macro_rules! worded {
    ($($type:ty { $($($variant:ident)|+ => $tone:ident $($text:literal)+,)+ })+) => {$(
        impl Translated for $type {
            fn words(self) -> (Tone, [&'static str; 3]) {
                match self { $($(Self::$variant)|+ => (Tone::$tone, [$($text),+]),)+ }
            }
        }
    )+};
}

worded! {
    Role {
        Viewer => Plain "Viewer" "查看者" "檢視者",
        Technician => Plain "Technician" "技术员" "技師",
        Manager => Busy "Manager" "经理" "經理",
        Admin => Busy "Admin" "管理员" "管理員",
    }
    State {
        Homing => Busy "Homing" "归位中" "歸位中",
        Idle => Good "Ready" "待机" "待機",
        Cooling => Warning "Cooling" "冷却中" "冷卻中",
        Start | Aim | Drop | Grab | Lift | Carry | Release | Watch => Busy "In a game" "游戏中" "遊戲中",
        Service => Warning "In service mode" "维护模式" "維修模式",
        Fault => Bad "Out of service" "暂停营业" "暫停營業",
        Stopped => Plain "Stopped" "已停止" "已停止",
    }
    Sync {
        InSync => Good "Confirmed" "已生效" "已生效",
        Pending => Busy "Settings on their way" "设置待生效" "設定待生效",
        Refused => Bad "Settings refused" "设置被拒绝" "設定遭拒",
        Drifted => Warning "Changed at the cabinet" "现场已改动" "現場已變更",
        Ahead => Warning "Unknown settings" "设置版本不明" "設定版本不明",
    }
    CommandState {
        Queued => Busy "Sending" "发送中" "傳送中",
        Done => Good "Done" "已执行" "已執行",
        Cancelling => Warning "Cancelling" "取消中" "取消中",
        Refused => Bad "Refused" "被拒绝" "遭拒",
        Cancelled => Plain "Cancelled" "已取消" "已取消",
        Held => Warning "Needs review" "待审核" "待審核",
        Dropped => Plain "Dropped" "已放弃" "已放棄",
    }
    PaymentState {
        Refused => Plain "Refused" "已拒收" "已拒收",
        Pending => Busy "Pending" "处理中" "處理中",
        Credited => Good "Credited" "已到账" "已入帳",
        RefundDue => Bad "Refund due" "应退款" "應退款",
        Refunded => Plain "Refunded" "已退款" "已退款",
        Review => Warning "Needs review" "待审核" "待審核",
    }
    FindingKind {
        Gap => Bad "Entries missing" "账本缺失" "帳本缺漏",
        Fork => Bad "Copied ledger" "账本被复制" "帳本遭複製",
        NewEpoch => Warning "Ledger restarted" "账本重新起算" "帳本重新起算",
        Clone => Bad "Duplicate id" "机台编号重复" "機台編號重複",
        BadMessage => Warning "Unreadable message" "消息无法读取" "訊息無法讀取",
        Untrusted => Bad "Does not trust the hub" "不信任服务端密钥" "不信任主控端金鑰",
    }
    AlertKind {
        Fault => Bad "Fault" "故障" "故障",
        Offline => Bad "Offline" "离线" "離線",
        DoorOpened => Warning "Door opened" "机门被打开" "機門被打開",
        LedgerDamage => Bad "Ledger damage" "账本受损" "帳本受損",
        SilentSensor => Warning "Silent prize sensor" "光眼无信号" "電眼無訊號",
        PayoutDrift => Warning "Payout off target" "出奖率偏离" "出貨率偏離",
        NoSales => Warning "No sales" "无销售" "無銷售",
        CashBoxFull => Busy "Cash box nearly full" "钱箱将满" "錢箱快滿",
        LowStock => Busy "Low on prizes" "礼品不足" "獎品不足",
    }
    Outcome {
        Added => Good "New" "新增" "新增",
        Changed => Busy "Changed" "更改" "變更",
        Same => Plain "Unchanged" "不变" "不變",
    }
    RolloutState {
        Running => Busy "Running" "进行中" "進行中",
        Paused => Warning "Paused" "已暂停" "已暫停",
        Done => Good "Done" "已完成" "已完成",
        RolledBack => Bad "Rolled back" "已回滚" "已復原",
    }
    MemberState {
        Waiting => Plain "Waiting its turn" "等待批次" "等待批次",
        Pending => Warning "Offline" "离线" "離線",
        Sent => Busy "Sent" "已发送" "已傳送",
        Done => Good "Confirmed" "已生效" "已生效",
        Failed => Bad "Failed" "失败" "失敗",
    }
}

#[rustfmt::skip]
pub fn action(to: Language, action: &Action) -> String {
    match action {
        Action::Credit { plays } => {
            let games = format::games(to, *plays);
            tr!(to, "Give {games}", "赠送 {games}", "贈送 {games}")
        }
        Action::Pay { amount, currency } => {
            let money = format::money_text(*amount, *currency);
            tr!(to, "Phone payment of {money}", "手机支付 {money}", "行動支付 {money}")
        }
        Action::Clear { name: Some(name) } => {
            let name = name.word(to);
            tr!(to, "Clear: {name}", "清除：{name}", "清除：{name}")
        }
        Action::Clear { name: None } => tr!(to, "Clear faults", "清除故障", "清除故障"),
        Action::Cancel => tr!(to, "Cancel a command", "取消指令", "取消指令"),
        Action::OutOfService => tr!(to, "Take out of service", "暂停营业", "暫停營業"),
        Action::InService => tr!(to, "Put back in service", "恢复营业", "恢復營業"),
        Action::SelfTest => tr!(to, "Run the self-test", "运行自检", "執行自我檢測"),
        Action::Identify { .. } => tr!(to, "Blink the lamp", "闪灯", "閃燈"),
        Action::Restart => tr!(to, "Restart", "重启", "重新啟動"),
        Action::Flight => tr!(to, "Fetch the flight record", "获取运行记录", "取得運作紀錄"),
        Action::Restore { .. } => tr!(to, "Take over from the last SD card", "接续旧 SD 卡的数据", "接續舊 SD 卡的資料"),
        Action::Trust { .. } => tr!(to, "Change trusted keys", "更换信任的密钥", "更換信任的金鑰"),
    }
}
