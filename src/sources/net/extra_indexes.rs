//! The extra indexes in pip's settings. To pip, one that is down is only a warning; uv would stop at it.

use url::Url;

use crate::{
    model::{channel, error::Result},
    sources::{context::Context, net::index_page, tasks},
    util::redact,
};

/// Those that answer, which are found out once.
pub fn answering(context: &Context) -> Result<&[String]> {
    let listed = &context.sources()?.pip.extra_index_urls;
    if listed.is_empty() || context.is_offline {
        return Ok(listed);
    }
    let answering = tasks::get_or_make(&context.network()?.answering_indexes, || {
        let trials = futures::future::join_all(listed.iter().map(|address| answers(context, address)));
        let verdicts = context.block_on(async { Ok(trials.await) })?;
        Ok(listed.iter().zip(verdicts).filter(|(_, answers)| *answers).map(|(address, _)| address.clone()).collect())
    });
    Ok(answering?)
}

async fn answers(context: &Context, address: &str) -> bool {
    let page = Url::parse(address).ok().and_then(|index| channel::as_folder(index).join("pip/").ok());
    // uv has better words for an address that is no URL.
    let Some(page) = page else { return true };
    let what = format!("the extra index {}", redact::urls_in(address));
    match index_page::list_files(context, &page, &what).await {
        Err(error) if !error.is_source_missing() => {
            context.reporter.warn(&format!("{error}; it is left out, as pip would do"));
            false
        }
        _ => true,
    }
}
