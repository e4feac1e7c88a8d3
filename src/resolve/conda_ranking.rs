//! Tells the solver which records to try last.
//!
//! It takes no preferences, but does exhaust one channel before the next. So such records get channels of their own.

use std::sync::Arc;

use rattler_conda_types::RepoDataRecord;

use crate::resolve::conda_index::Offer;

/// What speaks against a record, the weightiest first.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Demerit {
    pub years_late: i64,
    pub is_disfavored: bool,
}

/// The records for the solver. One that `is_promoted` loses the tracked features by which its channel ranks it last.
pub fn ranked(
    offers: &[Offer],
    demerit: impl Fn(&RepoDataRecord) -> Demerit,
    is_promoted: impl Fn(&RepoDataRecord) -> bool,
) -> Vec<Arc<RepoDataRecord>> {
    let mut judged: Vec<_> = offers.iter().map(|offer| (demerit(&offer.record), offer.record.clone())).collect();
    judged.sort_by_key(|(demerit, _)| *demerit);
    for (demerit, record) in &mut judged {
        if is_promoted(record) {
            Arc::make_mut(record).package_record.track_features.clear();
        }
        if *demerit != Demerit::default() {
            let channel = &mut Arc::make_mut(record).channel;
            *channel = Some(format!("{}#{demerit:?}", channel.take().unwrap_or_default()));
        }
    }
    judged.into_iter().map(|(_, record)| record).collect()
}
