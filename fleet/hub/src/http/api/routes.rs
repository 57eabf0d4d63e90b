//! Every operation that the API offers.

use crate::Operation;
use crate::accounting::adjustments::{ListAdjustments, RecordAdjustment, WithdrawAdjustment};
use crate::accounting::collections::{
    GetCollection, ListCollections, ListVariances, RecordCollection, RemoveCollection,
};
use crate::accounting::entries::ListEntries;
use crate::accounting::payments::{GetPayment, ListPayments, MarkRefunded};
use crate::accounting::readings::{
    CorrectReading, GetMeterCurrency, GetReading, ListReadings, RecordReading, WithdrawReading,
};
use crate::accounting::reports::history::BackdateMove;
use crate::accounting::reports::{ExportEvaDts, ExportReport, GetReport, GetTimeline};
use crate::accounting::statements::{
    CloseMonth, ExportStatements, ExportStatementsXlsx, GetMonth, ListStatements, MarkPaid, SetCommission,
};
use crate::accounting::stock::{
    AssignPrize, CorrectRefill, EditStock, GetRefill, GetStock, ListPrizes, ListRefills, ListStock, RecordRefill,
    RemovePrize, SetPrize,
};
use crate::alerts::wear::{GetWear, MarkServiced};
use crate::alerts::{
    AcknowledgeAlert, AddAlertNote, AddWebhook, EditAlertRules, GetAlertRules, ListAlerts, ListWebhooks, RemoveWebhook,
    TestWebhook,
};
use crate::auth::audit_log::ListAudit;
use crate::auth::tokens::{AddToken, ListTokens, RevokeToken};
use crate::auth::users::{AddUser, EditUser, ListUsers, NewSignInLink, RemoveUser};
use crate::control::commands::{CancelCommand, GetCommand, ListCommands, ReplaceCard, ReviewCommand, SendCommand};
use crate::control::keys::{ListKeys, RetireKey, RotateKey};
use crate::control::payment_intake::NewPaymentSecret;
use crate::control::plugins::{AddPlugin, GetPluginFile, ListPlugins};
use crate::control::releases::{AddRelease, ListReleases, RemoveRelease};
use crate::control::remote::{
    AddStaff, Calibrate, ChangeBroker, FetchLog, GetCommissioning, GetLog, ListStaff, MoveCabinet, NewStaffPin,
    RemoveStaff, WatchCabinet,
};
use crate::control::rollout::{
    GetRollout, InstallRelease, ListRollouts, PauseRollout, ResumeRollout, RollBackRollout, StartRollout,
};
use crate::control::settings::schedule::{AddSchedule, ListSchedules, RemoveSchedule};
use crate::control::settings::{
    AdoptSettings, ChangeSettings, GetChange, GetSettings, ListChanges, ListCurrencies, ListDrift, PushSettings,
    RevertChange,
};
use crate::http::metrics::{ListScrapeTargets, SetScrapeAddress};
use crate::management::cabinets::{AddCabinet, EditCabinet, GetCabinet, ListCabinets, RetireCabinet, RevokeCabinet};
use crate::management::claims::{
    AcceptClaim, AddClaimToken, ListClaimTokens, ListClaims, RejectClaim, RevokeClaimToken,
};
use crate::management::fleet::{EditFleet, GetFleet};
use crate::management::import::Import;
use crate::management::inspection::GetManifest;
use crate::management::overview::GetOverview;
use crate::management::round::GetRound;
use crate::management::sites::{AddSite, EditSite, GetSite, RemoveSite};
use crate::management::storage::{EditStorage, GetStorage};
use crate::management::visit::{GetVisit, RecordVisit};
use crate::notifications::{
    ListChannels, ListSubscriptions, RemoveChannel, RemoveSubscription, SetChannel, SetSubscription, TestSubscription,
};
use crate::players::{
    CheckPayments, GetNotice, GetPaymentCheck, GetStripe, ListStickers, RefundPayment, RemoveStripe, ReplaceSticker,
    SetStripe,
};
use crate::registry::findings::{DismissFinding, ListFindings};
use crate::registry::opening::SetOpeningHours;
use crate::registry::owners::{AddOwner, EditOwner, ListOwners};
use crate::registry::rename::RenameCabinet;
use crate::registry::sites::ListSites;

pub(super) fn all(registry: &mut impl Registry) {
    macro_rules! add {
        ($($operation:ty,)*) => { $(registry.add::<$operation>();)* };
    }
    add! {
        GetFleet, EditFleet,
        ListCabinets, GetCabinet, AddCabinet, EditCabinet, RenameCabinet, RevokeCabinet, ListEntries,
        RetireCabinet,
        ListFindings, DismissFinding,
        Import,
        ListSites, AddSite, EditSite, RemoveSite,
        GetSettings, ListCurrencies, ChangeSettings, PushSettings, AdoptSettings, ListDrift, ListChanges, GetChange, RevertChange,
        ListSchedules, AddSchedule, RemoveSchedule,
        ListRollouts, GetRollout, StartRollout, PauseRollout, ResumeRollout, RollBackRollout,
        ListPlugins, AddPlugin, GetPluginFile, GetManifest,
        ListReleases, AddRelease, RemoveRelease, InstallRelease,
        GetStorage, EditStorage, GetWear, MarkServiced, FetchLog, GetLog, ChangeBroker, GetCommissioning, WatchCabinet, MoveCabinet, Calibrate,
        ListStaff, AddStaff, NewStaffPin, RemoveStaff,
        ListClaims, AcceptClaim, RejectClaim, ListClaimTokens, AddClaimToken, RevokeClaimToken,
        ListCommands, GetCommand, SendCommand, CancelCommand, ReviewCommand, ReplaceCard,
        ListPayments, GetPayment, MarkRefunded, NewPaymentSecret,
        ListStickers, ReplaceSticker, GetNotice, GetStripe, SetStripe, RemoveStripe,
        RefundPayment, GetPaymentCheck, CheckPayments,
        ListUsers, AddUser, EditUser, RemoveUser, NewSignInLink,
        ListTokens, AddToken, RevokeToken,
        ListKeys, RotateKey, RetireKey,
        ListAudit,
        GetOverview, GetReport, ExportReport, GetTimeline, ExportEvaDts, BackdateMove,
        SetCommission, ListStatements, ExportStatements,
        ExportStatementsXlsx, GetMonth, CloseMonth, MarkPaid, ListAdjustments, RecordAdjustment, WithdrawAdjustment,
        ListOwners, AddOwner, EditOwner, GetRound, GetVisit, RecordVisit, ListVariances,
        ListPrizes, SetPrize, AssignPrize, RemovePrize,
        ListScrapeTargets, SetScrapeAddress,
        GetSite, SetOpeningHours,
        GetCollection, ListCollections, RecordCollection, RemoveCollection,
        ListStock, GetStock, EditStock, GetRefill, ListRefills, RecordRefill, CorrectRefill,
        GetReading, ListReadings, GetMeterCurrency, RecordReading, CorrectReading, WithdrawReading,
        ListAlerts, AcknowledgeAlert, AddAlertNote, GetAlertRules, EditAlertRules,
        ListWebhooks, AddWebhook, RemoveWebhook, TestWebhook,
        ListChannels, SetChannel, RemoveChannel,
        ListSubscriptions, SetSubscription, RemoveSubscription, TestSubscription,
    }
}

pub const PREFIX: &str = "/api/v1";
pub(super) const WEBHOOK: &str = "/webhooks/payment";

/// Whatever is done with each operation.
pub(super) trait Registry {
    fn add<O: Operation>(&mut self);
}
