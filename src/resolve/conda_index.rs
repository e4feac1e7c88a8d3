//! The records of conda channels.

use std::{str::FromStr, sync::Arc};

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

/// A record as a channel's mirror lists it. It is shared with rattler, since a solve looks at tens of thousands.
#[derive(Clone)]
pub struct Offer {
    pub record: Arc<RepoDataRecord>,
    /// Its channel's place in the order. `None` where the channel keeps the file elsewhere.
    pub channel: Option<usize>,
}

/// The place of the channel that holds this file. One channel may lie inside another, as a label's does.
pub fn place_among(channels: &[Url], file: &Url) -> Option<usize> {
    let holding = channels.iter().enumerate().filter(|(_, channel)| file.as_str().starts_with(channel.as_str()));
    holding.max_by_key(|(_, channel)| channel.as_str().len()).map(|(place, _)| place)
}

impl CondaIndex<'_> {
    /// Under their canonical URLs, in the order of the channels.
    pub fn records(&self, names: &[&str], reach: Reach) -> Result<Vec<RepoDataRecord>> {
        self.canonical(&self.offers(names, reach)?)
    }

    /// Their records, as a lock has them.
    pub fn canonical(&self, offers: &[Offer]) -> Result<Vec<RepoDataRecord>> {
        let mirrors: Vec<_> = self.effective_channels()?.iter().map(redact::url).collect();
        let canonical = |offer: &Offer| {
            let record = RepoDataRecord::clone(&offer.record);
            let Some(place) = offer.channel else { return record };
            let channel = &self.channels[place];
            let url = redact::url(&record.url);
            let inside = url.as_str().strip_prefix(mirrors[place].as_str());
            let url = inside.and_then(|inside| channel.join(inside).ok()).unwrap_or(url);
            RepoDataRecord { url, channel: Some(channel.to_string()), ..record }
        };
        Ok(offers.iter().map(canonical).collect())
    }

    /// In the order of the channels.
    pub fn offers(&self, names: &[&str], reach: Reach) -> Result<Vec<Offer>> {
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
    ) -> Result<Vec<Offer>, QueryFailure> {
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

        let mirrors: Vec<_> = effective.iter().map(redact::url).collect();
        let labels: Vec<_> = self.channels.iter().map(channel::label).collect();
        let offer = |record: &Arc<RepoDataRecord>| {
            let channel = place_among(&mirrors, &redact::url(&record.url));
            let label = channel.map_or("", |place| &labels[place]);
            Offer { record: self.context.catalog.record_patches.apply(record.clone(), label), channel }
        };
        let mut offers: Vec<_> = found.repodata.iter().flat_map(|records| records.iter_arc()).map(offer).collect();
        offers.sort_by_key(|offer| offer.channel.unwrap_or(usize::MAX));
        Ok(offers)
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
