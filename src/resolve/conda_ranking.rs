//! Tells the solver which records to try last.
//!
//! It takes no preferences, but does exhaust one channel before the next. So such records get channels of their own.

use std::collections::HashMap;

use rattler_conda_types::RepoDataRecord;
use url::Url;

/// What speaks against a record, the weightiest first.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Demerit {
    pub years_late: i64,
    pub is_disfavored: bool,
}

pub struct Ranking {
    ranked: Vec<RepoDataRecord>,
    originals: HashMap<Url, RepoDataRecord>,
}

impl Ranking {
    /// A record that `is_promoted` loses the tracked features by which its channel ranks it last.
    pub fn of(
        available: Vec<RepoDataRecord>,
        demerit: impl Fn(&RepoDataRecord) -> Demerit,
        is_promoted: impl Fn(&RepoDataRecord) -> bool,
    ) -> Self {
        let mut judged: Vec<_> = available.into_iter().map(|record| (demerit(&record), record)).collect();
        judged.sort_by_key(|(demerit, _)| *demerit);
        let mut originals = HashMap::new();
        for (demerit, record) in &mut judged {
            let is_demoted = *demerit != Demerit::default();
            if is_demoted || is_promoted(record) {
                originals.insert(record.url.clone(), record.clone());
            }
            if is_promoted(record) {
                record.package_record.track_features.clear();
            }
            if is_demoted {
                record.channel = Some(format!("{}#{demerit:?}", record.channel.take().unwrap_or_default()));
            }
        }
        Self { ranked: judged.into_iter().map(|(_, record)| record).collect(), originals }
    }

    pub fn take_for_solver(&mut self) -> Vec<RepoDataRecord> {
        std::mem::take(&mut self.ranked)
    }

    /// Makes the solver's choices the channels' own records again.
    pub fn restore(mut self, chosen: &mut [RepoDataRecord]) {
        for record in chosen {
            if let Some(original) = self.originals.remove(&record.url) {
                *record = original;
            }
        }
    }
}
