//! The records of conda channels.

use std::str::FromStr;

use rattler_conda_types::{Channel, PackageName, RepoDataRecord, Subdir};
use rattler_repodata_gateway::{ChannelRelationsMode, Gateway, GatewayError};
use url::Url;

use crate::{
    model::{
        channel,
        error::{Error, Result},
        errors::source::SourceError,
    },
    sources::{context::Context, net::http_error, settings::addresses::Sources},
    util::redact,
};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Reach {
    /// The named packages alone.
    Named,
    /// Also all that they may need.
    WithDependencies,
}

pub struct CondaIndex<'a> {
    pub context: &'a Context,
    pub sources: &'a Sources,
    /// Canonical URLs, in order of priority.
    pub channels: &'a [Url],
    pub platform: Subdir,
}

impl CondaIndex<'_> {
    /// Under their canonical URLs, in the order of the channels.
    pub fn records(&self, names: &[&str], reach: Reach) -> Result<Vec<RepoDataRecord>> {
        let network = self.context.network()?;
        let effective = self.effective_channels()?;
        let names: Vec<_> = names.iter().filter_map(|name| PackageName::from_str(name).ok()).collect();
        let query = || {
            let gateway = network.gateway()?;
            self.context.block_on(async { Ok(self.query(&gateway, &effective, &names, reach).await) })
        };
        let mut found = query()?;
        if found.as_ref().is_err_and(QueryFailure::is_index_in_use)
            && network.keep_indexes_in(self.context.folders.scratch()?)
        {
            found = query()?;
        }
        found.map_err(|failure| failure.into_error(self.context.is_offline))
    }

    /// Of all their packages.
    pub fn names(&self) -> Result<Vec<String>> {
        let gateway = self.context.network()?.gateway()?;
        let query = gateway
            .names(self.effective_channels()?.into_iter().map(Channel::from_url), [self.platform, Subdir::NoArch]);
        let found = self.context.block_on(async {
            query.execute().await.map_err(|error| http_error::classify("a conda channel", &error))
        })?;
        Ok(found.names.iter().map(|name| name.as_normalized().into()).collect())
    }

    /// At their mirrors, and without credentials.
    fn effective_channels(&self) -> Result<Vec<Url>> {
        let logins = &self.context.network()?.channel_logins;
        self.channels
            .iter()
            .map(|channel| Ok(logins.hide(&self.sources.effective_conda_url(channel)?, &self.sources.credentials)))
            .collect()
    }

    async fn query(
        &self,
        gateway: &Gateway,
        effective: &[Url],
        names: &[PackageName],
        reach: Reach,
    ) -> Result<Vec<RepoDataRecord>, QueryFailure> {
        let ask = |channels: &[Url], names: &[PackageName]| {
            let query = gateway.query(
                channels.iter().cloned().map(Channel::from_url),
                [self.platform, Subdir::NoArch],
                names.to_vec(),
            );
            query
                .recursive(reach == Reach::WithDependencies)
                .channel_relations(ChannelRelationsMode::Disabled)
                .execute()
        };
        // One query for each channel first, so that a failure names the right one.
        let opened = self.channels.iter().zip(effective).map(|(canonical, url)| async {
            let trial = [PackageName::new_unchecked("cuenv-trial")];
            let answer = ask(std::slice::from_ref(url), &trial).await;
            answer.map_err(|error| QueryFailure { channel: Some(channel::label(canonical)), error: error.into() })
        });
        futures::future::try_join_all(opened).await?;
        let found = ask(effective, names).await.map_err(|error| QueryFailure { channel: None, error: error.into() })?;

        let bases: Vec<_> = effective.iter().map(|url| redact::url(url).to_string()).collect();
        let records = found.repodata.iter().flat_map(|records| records.iter());
        let mut ranked: Vec<_> = records.map(|record| self.with_canonical_url(record, &bases)).collect();
        ranked.sort_by_key(|(rank, _)| *rank);
        Ok(ranked.into_iter().map(|(_, record)| self.context.catalog.record_patches.apply(record)).collect())
    }

    /// Also gives its channel's place in the order. `bases` are the channels' effective URLs.
    fn with_canonical_url(&self, record: &RepoDataRecord, bases: &[String]) -> (usize, RepoDataRecord) {
        let url = redact::url(&record.url);
        let matching = bases.iter().enumerate().filter(|(_, base)| url.as_str().starts_with(*base));
        let Some((rank, base)) = matching.max_by_key(|(_, base)| base.len()) else {
            return (usize::MAX, record.clone());
        };
        let channel = &self.channels[rank];
        let url = channel.join(&url.as_str()[base.len()..]).unwrap_or(url);
        (rank, RepoDataRecord { url, channel: Some(channel.to_string()), ..record.clone() })
    }
}

struct QueryFailure {
    channel: Option<String>,
    error: Box<GatewayError>,
}

impl QueryFailure {
    /// Windows cannot replace an index that another command has mapped, and rattler says so only in words.
    fn is_index_in_use(&self) -> bool {
        cfg!(windows) && crate::util::error::describe(&*self.error).contains("failed to persist")
    }

    fn into_error(self, is_offline: bool) -> Error {
        let Some(channel) = self.channel else { return http_error::classify("a conda channel", &*self.error) };
        let source = format!("the {channel} channel");
        match *self.error {
            _ if is_offline => SourceError::Offline(format!("the index of {source}")).into(),
            GatewayError::SubdirNotFoundError(_) => SourceError::Missing {
                problem: format!("{source} was not found"),
                hint: "check its name, and your mirror settings",
            }
            .into(),
            other => http_error::classify(&source, &other),
        }
    }
}
