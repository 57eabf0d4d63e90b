//! Faults and alerts. Their causes in English are the protocol's own.

use clawfleet_protocol::trouble::Trouble;

use super::Translated;
use crate::Language;
use crate::tone::Tone;

impl Translated for Trouble {
    #[rustfmt::skip]
    fn words(self) -> (Tone, [&'static str; 3]) {
        use Trouble::*;
        let words = match self {
            Coin1Stuck => ["Coin acceptor 1 stuck", "投币器 1 卡住", "投幣器 1 卡住"],
            Coin2Stuck => ["Coin acceptor 2 stuck", "投币器 2 卡住", "投幣器 2 卡住"],
            BillStuck => ["Note acceptor stuck", "纸币器卡住", "紙鈔機卡住"],
            CashlessStuck => ["Card reader stuck", "刷卡器信号卡住", "讀卡機訊號卡住"],
            Coin1Noisy => ["Noise on coin line 1", "投币器 1 线路有干扰", "投幣器 1 線路有雜訊"],
            Coin2Noisy => ["Noise on coin line 2", "投币器 2 线路有干扰", "投幣器 2 線路有雜訊"],
            BillNoisy => ["Noise on the note line", "纸币器线路有干扰", "紙鈔機線路有雜訊"],
            CashlessNoisy => ["Noise on the card reader's line", "刷卡器线路有干扰", "讀卡機線路有雜訊"],
            MotorXTimeout => ["Left–right motor timed out", "左右电机超时", "左右馬達逾時"],
            MotorYTimeout => ["Front–back motor timed out", "前后电机超时", "前後馬達逾時"],
            MotorZTimeout => ["Hoist timed out", "升降电机超时", "升降馬達逾時"],
            MotorXReversed => ["Left–right motor reversed", "左右电机反转", "左右馬達反轉"],
            MotorYReversed => ["Front–back motor reversed", "前后电机反转", "前後馬達反轉"],
            MotorZReversed => ["Hoist reversed", "升降电机反转", "升降馬達反轉"],
            LimitXConflict => ["Left and right limits both on", "左右限位同时触发", "左右微動開關同時觸發"],
            LimitYConflict => ["Front and back limits both on", "前后限位同时触发", "前後微動開關同時觸發"],
            LimitZConflict => ["Top and bottom limits both on", "上下限位同时触发", "上下微動開關同時觸發"],
            LimitLeftStuck => ["Left limit stuck", "左限位卡住", "左微動開關卡住"],
            LimitFrontStuck => ["Front limit stuck", "前限位卡住", "前微動開關卡住"],
            LimitTopStuck => ["Top limit stuck", "上限位卡住", "上微動開關卡住"],
            DriverFault => ["Motor driver fault", "电机驱动故障", "馬達驅動器故障"],
            CoilTimeout => ["Coil on too long", "线圈通电超时", "線圈通電逾時"],
            HardwareFailed => ["Hardware failed", "硬件故障", "硬體故障"],
            LedgerUnwritable => ["Cannot write the ledger", "账本无法写入", "帳本無法寫入"],
            Tilt => ["Tilt", "机台被摇晃", "機台遭搖晃"],
            CallAttendant => ["Attendant needed", "需要店员处理", "需要店員處理"],
            PrizeLimit => ["Too many prizes", "出奖超限", "出貨超過上限"],
            OutOfService => ["Closed by the office", "已远程停机", "已遠端停機"],
            DoorBlocksHoming => ["Waiting for the door to shut", "等待关门", "等待關上機門"],
            PolicyFailed => ["Payout policy failed", "出奖策略出错", "出貨策略出錯"],
            PolicyUnconfined => ["Payout policy not confined", "出奖策略未隔离", "出貨策略未隔離"],
            PayoutDrift => ["Payout off target", "出奖率偏离", "出貨率偏離"],
            TargetUnreachable => ["Payout target out of reach", "无法达到目标出奖率", "無法達到目標出貨率"],
            SettingsRefused => ["Settings dropped", "设置已被弃用", "設定已被捨棄"],
            PolicyFileRefused => ["Policy file refused", "策略文件被拒绝", "策略檔案遭拒"],
            PrizeEyeBlocked => ["Prize sensor blocked", "光眼被遮挡", "電眼被遮住"],
            PrizeEyeSilent => ["No prize seen", "光眼未测到礼品", "電眼未偵測到獎品"],
            StrayPrize => ["Prize outside a game", "游戏外出奖", "非遊戲中出貨"],
            PowerCutCharged => ["Game lost to a power cut", "断电局已扣费", "斷電局已扣款"],
            Coin1Timing => ["Coins on line 1 not counted", "投币器 1 的投币未计入", "投幣器 1 的投幣未計入"],
            Coin2Timing => ["Coins on line 2 not counted", "投币器 2 的投币未计入", "投幣器 2 的投幣未計入"],
            BillTiming => ["Notes not counted", "纸币未计入", "紙鈔未計入"],
            CashlessTiming => ["Card payments not counted", "刷卡未计入", "刷卡未計入"],
            PrizeTooSlow => ["Prize too slow to count", "礼品通过太慢，未计入", "獎品通過太慢，未計入"],
            DoorOpen => ["Door open", "门已打开", "機門開啟"],
            ServiceLeftOn => ["Service switch left on", "维护开关未关", "維修開關未關"],
            OutputFailed => ["Meter, lamp or display failed", "码表、灯或显示屏故障", "計數器、燈或顯示器故障"],
            EdgesLost => ["Noisy input", "输入信号有干扰", "輸入訊號有雜訊"],
            WrongPin => ["Wrong PINs", "PIN 多次输错", "PIN 多次輸入錯誤"],
            LedgerRepaired => ["Ledger repaired", "账本已修复", "帳本已修復"],
            LedgerGap => ["Ledger entries lost", "账本记录丢失", "帳本紀錄遺失"],
        };
        (if self.is_fault() { Tone::Bad } else { Tone::Warning }, words)
    }
}

/// What to look at, likeliest first.
#[rustfmt::skip]
pub fn causes(language: Language, trouble: Trouble) -> String {
    use Trouble::*;
    let [simplified, traditional] = match trouble {
        Coin1Stuck | Coin2Stuck => ["先查是否卡币，再查投币器的常开/常闭开关、信号极性和接线", "先檢查是否卡幣，再檢查投幣器的常開／常閉開關、訊號極性與接線"],
        BillStuck => ["先查是否卡钞，再查信号极性和接线", "先檢查是否卡鈔，再檢查訊號極性與接線"],
        CashlessStuck => ["先查刷卡器供电，再查信号极性和接线", "先檢查讀卡機電源，再檢查訊號極性與接線"],
        Coin1Noisy | Coin2Noisy | BillNoisy | CashlessNoisy => ["先查接线是否松脱或断开，再查地线和上拉电阻；若设备的脉冲本来就这么快，请调低该输入的最短间隔", "先檢查接線是否鬆脫或斷裂，再檢查地線與上拉電阻；若裝置的脈衝本來就這麼快，請調低該輸入的最短間隔"],
        Coin1Timing | Coin2Timing | BillTiming | CashlessTiming => ["玩家的钱没有计入：请修改该设置，或调整设备的脉冲速度", "玩家的錢沒有計入：請變更該設定，或調整裝置的脈衝速度"],
        DoorBlocksHoming => ["请关好门；若门已关好，则门控开关已损坏：按游戏键即可继续营业，并请修理开关", "請關好機門；若機門已關好，則門的開關已損壞：按遊戲鈕即可繼續營業，並請修理開關"],
        PrizeTooSlow => ["若确为礼品，请调高礼品最长通过时间并补记出奖；否则请检查是否有人伸手进出奖口", "若確為獎品，請調高獎品最長通過時間並補登出貨；否則請檢查是否有人伸手進洞口"],
        MotorXTimeout | MotorYTimeout => ["先查天车是否歪斜，再查限位开关及其接线、电机保险丝和电源继电器", "先檢查天車是否歪斜，再檢查微動開關與接線、馬達保險絲及電源繼電器"],
        MotorZTimeout => ["先查爪绳是否缠绕或断裂，再查限位开关及其接线、电机保险丝和电源继电器", "先檢查爪線是否打結或斷裂，再檢查微動開關與接線、馬達保險絲及電源繼電器"],
        MotorXReversed | MotorYReversed | MotorZReversed => ["电机转向相反：新机台按游戏键即可纠正，否则请在机台上修改该电机的反向设置", "馬達轉向相反：新機台按遊戲鈕即可修正，否則請在機台上變更該馬達的反向設定"],
        LimitXConflict | LimitYConflict => ["先查两个开关的拨片是否卡住，再查极性和公共线", "先檢查兩個開關的撥片是否卡住，再檢查極性與共用線"],
        LimitZConflict => ["先查爪绳是否绕过松绳拨杆，再查两个开关的极性和公共线", "先檢查爪線是否繞過鬆線撥桿，再檢查兩個開關的極性與共用線"],
        LimitLeftStuck | LimitFrontStuck | LimitTopStuck => ["先查电机是否转动、方向是否正确，再查开关的拨片和极性", "先檢查馬達是否轉動、方向是否正確，再檢查開關的撥片與極性"],
        DriverFault => ["先查电机线是否短路，再查电机是否堵转、驱动板是否过热", "先檢查馬達線是否短路，再檢查馬達是否卡死、驅動器是否過熱"],
        CoilTimeout => ["先查升降或天车是否变慢，再确认线圈最长通电时间大于上升加运送的时间", "先檢查升降或天車是否變慢，再確認線圈最長通電時間大於上升加運送的時間"],
        HardwareFailed => ["检查 I2C 接线，以及 PWM 芯片和扩展芯片的供电；日志中有内核报错", "檢查 I2C 接線，以及 PWM 晶片與擴充晶片的電源；記錄檔中有核心的錯誤訊息"],
        LedgerUnwritable => ["检查 SD 卡是否已满、只读或损坏", "檢查 SD 卡是否已滿、唯讀或損壞"],
        Tilt => ["机台被摇晃；若无人摇晃，请检查防摇摆锤的间隙", "機台遭到搖晃；若無人搖晃，請檢查防搖擺錘的間隙"],
        CallAttendant => ["检查是否还有礼品、光眼能否测到；若确已出奖，请补记", "檢查是否還有獎品、電眼能否偵測；若確實已出貨，請補登"],
        PrizeLimit => ["先查是否有人从出奖口掏取，再查抓力和出奖率", "先檢查是否有人從洞口勾取，再檢查爪力與出貨率"],
        OutOfService => ["后台已关停此机台；清除前请先确认", "後台已停用此機台；清除前請先確認"],
        PolicyFailed => ["插件崩溃、超时或返回无效结果；请用 cabinetd plugin test 测试", "外掛當機、逾時或回傳無效結果；請用 cabinetd plugin test 測試"],
        PolicyUnconfined => ["此内核无法隔离策略进程；请只运行可信的插件", "此核心無法隔離策略程序；請只執行可信任的外掛"],
        PayoutDrift => ["检查抓力是否与礼品的大小和重量相称，再查库存和光眼", "檢查爪力是否與獎品的大小和重量相稱，再檢查庫存與電眼"],
        TargetUnreachable => ["强抓中奖太少，或弱抓中奖太多：请调整抓力或目标", "強爪太少夾中，或弱爪太常夾中：請調整爪力或目標"],
        SettingsRefused => ["来自后台或菜单的设置已不符合配置文件或当地规则，已被弃用", "來自後台或選單的設定已不符合設定檔或當地規則，已被捨棄"],
        PolicyFileRefused => ["仍在使用上一个可用的插件；请重新复制文件，并运行 cabinetd check", "仍在使用上一個可用的外掛；請重新複製檔案，並執行 cabinetd check"],
        PrizeEyeBlocked => ["先查出奖口是否卡有礼品、光眼上是否有胶带或灰尘，再查极性", "先檢查洞口是否卡住獎品、電眼上是否有膠帶或灰塵，再檢查極性"],
        PrizeEyeSilent => ["检查是否还有礼品、强抓能否抓住、光眼能否测到", "檢查是否還有獎品、強爪能否夾住、電眼能否偵測"],
        StrayPrize => ["检查是否有人伸手进出奖口、礼品是否堆得太高，或出奖判定时间是否太短", "檢查是否有人伸手進洞口、獎品是否堆得太高，或出貨判定時間是否太短"],
        PowerCutCharged => ["检查电源和插头，以及玩家能否碰到电源开关", "檢查電源與插頭，以及玩家是否碰得到電源開關"],
        DoorOpen => ["请关好门，或检查门控开关", "請關好機門，或檢查門的開關"],
        ServiceLeftOn => ["请关闭维护开关；期间照常计费", "請關閉維修開關；期間照常計費"],
        OutputFailed => ["检查码表、灯或显示屏的接线和供电", "檢查計數器、燈或顯示器的接線與電源"],
        EdgesLost => ["某路输入变化过快，来不及读取：检查其线路是否有干扰", "某個輸入變化過快，來不及讀取：檢查其線路是否有雜訊"],
        WrongPin => ["有人连续五次输错 PIN", "有人連續五次輸入錯誤的 PIN"],
        LedgerRepaired => ["损坏的文件已被隔离并重建；若再次发生，请更换 SD 卡", "損壞的檔案已隔離並重建；若再次發生，請更換 SD 卡"],
        LedgerGap => ["两份副本都丢失了记录，合计可能偏少；请与后台和码表核对，并更换 SD 卡", "兩份副本都遺失了紀錄，合計可能偏少；請與後台及計數器核對，並更換 SD 卡"],
    };
    let mut english = format!("{}.", trouble.causes().replace('`', ""));
    english.get_mut(..1).into_iter().for_each(str::make_ascii_uppercase);
    crate::tr!(language, "{english}", "{simplified}。", "{traditional}。")
}
