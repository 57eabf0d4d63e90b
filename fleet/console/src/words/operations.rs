//! The hub's operations, as the audit log names them.

use crate::Language;

#[rustfmt::skip]
const NAMES: &[(&str, [&str; 2])] = &[
    ("acknowledge_alert", ["确认告警", "確認警示"]),
    ("add_cabinet", ["添加机台", "新增機台"]),
    ("add_plugin", ["添加插件", "新增外掛"]),
    ("add_schedule", ["添加定时设置", "新增排程"]),
    ("add_site", ["添加场地", "新增場地"]),
    ("add_token", ["添加令牌", "新增權杖"]),
    ("add_user", ["添加用户", "新增使用者"]),
    ("add_webhook", ["添加 Webhook", "新增 Webhook"]),
    ("backdate_move", ["补记迁移日期", "補登移機日期"]),
    ("cancel_command", ["撤回指令", "撤回指令"]),
    ("change_password", ["修改密码", "變更密碼"]),
    ("change_settings", ["修改设置", "變更設定"]),
    ("correct_refill", ["更正补货", "更正補貨"]),
    ("dismiss_finding", ["忽略账本异常", "忽略帳本異常"]),
    ("edit_alert_rules", ["修改告警规则", "變更警示規則"]),
    ("edit_cabinet", ["编辑机台", "編輯機台"]),
    ("edit_fleet", ["修改全局选项", "變更全域選項"]),
    ("edit_site", ["编辑场地", "編輯場地"]),
    ("edit_stock", ["编辑礼品", "編輯獎品"]),
    ("edit_user", ["编辑用户", "編輯使用者"]),
    ("import", ["导入表格", "匯入試算表"]),
    ("mark_refunded", ["标记为已退款", "標示為已退款"]),
    ("new_payment_secret", ["生成支付密钥", "產生支付密鑰"]),
    ("new_sign_in_link", ["生成登录链接", "產生登入連結"]),
    ("pause_rollout", ["暂停发布", "暫停發布"]),
    ("push_settings", ["重发设置", "重送設定"]),
    ("record_collection", ["登记收款", "登記收帳"]),
    ("record_refill", ["登记补货", "登記補貨"]),
    ("remove_collection", ["删除收款", "刪除收帳"]),
    ("remove_schedule", ["删除定时设置", "刪除排程"]),
    ("remove_site", ["删除场地", "刪除場地"]),
    ("remove_user", ["删除用户", "刪除使用者"]),
    ("remove_webhook", ["删除 Webhook", "刪除 Webhook"]),
    ("replace_card", ["更换 SD 卡", "更換 SD 卡"]),
    ("resume_rollout", ["继续发布", "繼續發布"]),
    ("retire_cabinet", ["报废或售出机台", "報廢或售出機台"]),
    ("retire_key", ["停用密钥", "停用金鑰"]),
    ("revert_change", ["撤销变更", "復原變更"]),
    ("review_command", ["审核指令", "審核指令"]),
    ("rename_cabinet", ["更改机台编号", "變更機台編號"]),
    ("revoke_cabinet", ["吊销机台", "撤銷機台"]),
    ("revoke_token", ["吊销令牌", "撤銷權杖"]),
    ("roll_back_rollout", ["回滚发布", "復原發布"]),
    ("rotate_key", ["轮换密钥", "輪替金鑰"]),
    ("send_command", ["发送指令", "傳送指令"]),
    ("set_commission", ["设置分成", "設定抽成"]),
    ("set_opening_hours", ["设置营业时间", "設定營業時間"]),
    ("set_scrape_address", ["设置监控地址", "設定監控位址"]),
    ("sign_in", ["登录", "登入"]),
    ("start_rollout", ["开始发布", "開始發布"]),
    ("take_payment", ["收到手机支付", "收到行動支付"]),
    ("test_webhook", ["测试 Webhook", "測試 Webhook"]),
];

pub fn operation(language: Language, name: &str) -> String {
    let mut english = name.replace('_', " ");
    english.get_mut(..1).into_iter().for_each(str::make_ascii_uppercase);
    let [simplified, traditional] =
        NAMES.iter().find(|(known, _)| *known == name).map_or([english.as_str(); 2], |(_, names)| *names);
    crate::tr!(language, "{english}", "{simplified}", "{traditional}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_operation_that_changes_something_is_translated() {
        let document = clawfleet_hub::http::api::document();
        let methods = document["paths"].as_object().unwrap().values().flat_map(|path| [&path["post"], &path["delete"]]);
        let names: Vec<_> = methods.filter_map(|method| method["operationId"].as_str()).collect();
        assert!(names.contains(&"change_settings"));
        for name in names {
            assert!(!operation(Language::Simplified, name).is_ascii(), "{name} needs a line in {}", file!());
        }
    }
}
