//! Every operation that the API offers.

use super::Registry;
use crate::{
    alerts, audit, cabinets, collections, commands, findings, fleet, import, keys, metrics, opening, payments, plugins,
    reports, rollout, settings, sites, stock, tokens, users,
};

pub(super) fn all(registry: &mut impl Registry) {
    macro_rules! add {
        ($($module:ident: $($operation:ident),*;)*) => { $($(registry.add::<$module::$operation>();)*)* };
    }
    add! {
        fleet: GetFleet, EditFleet;
        cabinets: ListCabinets, GetCabinet, AddCabinet, EditCabinet, RenameCabinet, RevokeCabinet, ListEntries;
        cabinets: RetireCabinet;
        findings: ListFindings, DismissFinding;
        import: Import;
        sites: ListSites, AddSite, EditSite, RemoveSite;
        settings: GetSettings, ListCurrencies, ChangeSettings, PushSettings, ListChanges, GetChange, RevertChange;
        settings: ListSchedules, AddSchedule, RemoveSchedule;
        rollout: ListRollouts, GetRollout, StartRollout, PauseRollout, ResumeRollout, RollBackRollout;
        plugins: ListPlugins, AddPlugin;
        commands: ListCommands, GetCommand, SendCommand, CancelCommand, ReviewCommand, ReplaceCard;
        payments: ListPayments, GetPayment, MarkRefunded, NewPaymentSecret;
        users: ListUsers, AddUser, EditUser, RemoveUser, NewSignInLink;
        tokens: ListTokens, AddToken, RevokeToken;
        keys: ListKeys, RotateKey, RetireKey;
        audit: ListAudit;
        reports: GetOverview, GetReport, ExportReport, GetTimeline, ExportEvaDts, BackdateMove;
        reports: SetCommission, ListStatements, ExportStatements;
        metrics: ListScrapeTargets, SetScrapeAddress;
        opening: GetSite, SetOpeningHours;
        collections: ListCollections, RecordCollection, RemoveCollection;
        stock: ListStock, GetStock, EditStock, ListRefills, RecordRefill, CorrectRefill;
        alerts: ListAlerts, AcknowledgeAlert, GetAlertRules, EditAlertRules;
        alerts: ListWebhooks, AddWebhook, RemoveWebhook, TestWebhook;
    }
}
