//! The columns, and the headings that people give them.

use clawfleet_language::{Message, terms};
use std::collections::HashMap;
use std::fmt;
use std::sync::LazyLock;

use super::unit;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Column {
    Id,
    Name,
    Site,
    Tags,
    Prize,
    PrizeCost,
    Currency,
    TimeZone,
    Commission,
    Rent,
}

/// The first of each is its own name. Case, spaces, punctuation and a note in brackets do not count.
#[rustfmt::skip]
const HEADINGS: [(Column, &str); 10] = [
    (Column::Id, "id|cabinet|cabinet id|cabinet no|machine|machine id|machine no|编号|編號|机台|機台|機臺|机台编号|機台編號|機臺編號|机器编号|機器編號|设备编号|設備編號|机台id|機台id"),
    (Column::Name, "name|cabinet name|machine name|label|名称|名稱|机台名称|機台名稱|機臺名稱|机器名称|機器名稱|设备名称|設備名稱"),
    (Column::Site, "site|site name|location|venue|store|场地|場地|场地名称|場地名稱|门店|門市|店名|地点|地點|点位|點位|據點"),
    (Column::Tags, "tags|tag|标签|標籤"),
    (Column::Prize, "prize|prizes|礼品|禮品|奖品|獎品|商品"),
    (Column::PrizeCost, "prize cost|cost|cost each|unit cost|成本|礼品成本|禮品成本|奖品成本|獎品成本|单件成本|單件成本"),
    (Column::Currency, "currency|币种|幣別|幣種|货币|貨幣"),
    (Column::TimeZone, "time zone|zone|tz|时区|時區"),
    (Column::Commission, "commission|commission percent|commission rate|share|分成|抽成|佣金|分成比例|抽成比例|场地分成|場地抽成"),
    (Column::Rent, "rent|monthly rent|租金|月租|每月租金"),
];

fn letters(text: &str) -> String {
    text.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

impl Column {
    pub(super) fn headed(heading: &str) -> Option<Self> {
        static COLUMNS: LazyLock<HashMap<String, Column>> = LazyLock::new(|| {
            HEADINGS.iter().flat_map(|(column, names)| names.split('|').map(|name| (letters(name), *column))).collect()
        });
        let name = heading.split(['(', '（', '[']).next()?.trim();
        let without_currency = name.rsplit_once(' ').filter(|(_, last)| unit::in_heading(last).is_some());
        let of_money = without_currency.and_then(|(name, _)| COLUMNS.get(&letters(name)));
        COLUMNS.get(&letters(name)).or(of_money.filter(|it| matches!(it, Self::PrizeCost | Self::Rent))).copied()
    }

    /// Whether it says something of the row's site, and not of its cabinet.
    pub(super) const fn is_of_site(self) -> bool {
        matches!(self, Self::TimeZone | Self::Commission | Self::Rent)
    }
}

impl Column {
    /// Its heading, in the reader's language.
    pub fn label(self) -> Message {
        let heading = self.to_string();
        terms::name("column", &heading.replace(' ', "-")).for_programs(heading)
    }
}

impl fmt::Display for Column {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(HEADINGS[*self as usize].1.split('|').next().unwrap_or_default())
    }
}
