//! Takes out what a repository asks of hosts that cannot be used from here.

use std::time::Duration;

use crate::{
    catalog::modules,
    model::{error::Result, pip_input, pip_line::PipLine, pip_requirement::PipRequirement},
    ops::{mend::draft::Draft, session::Session},
    regex,
    sources::settings::hosts,
    util::process,
};

const PATIENCE: Duration = Duration::from_secs(20);

pub fn replace(session: &Session, draft: &mut Draft) -> Result<()> {
    let sources = session.context.sources()?;
    let is_closed = |line: &mut PipLine| match line {
        PipLine::Index(url) | PipLine::ExtraIndex(url) | PipLine::FindLinks(url) => !sources.allows_host(url),
        _ => false,
    };
    let closed: Vec<_> = draft.manifest.pip.extract_if(.., is_closed).collect();
    for line in &closed {
        draft.repairs.drop(line, "CUENV_EXTRA_HOSTS does not list its host");
    }
    if closed.iter().any(|line| matches!(line, PipLine::ExtraIndex(url) if !pip_input::is_torch_index(url))) {
        let is_unknown = |asked: &&PipRequirement| !asked.is_direct() && !modules::is_provider(asked.identity());
        for asked in Vec::from_iter(draft.requirements().filter(is_unknown).cloned()) {
            draft
                .leave_out(asked.identity(), "it may be from an index that cannot be used, and PyPI's be a stranger's");
        }
    }
    let mut lost = Vec::new();
    for asked in Vec::from_iter(draft.requirements().filter(|asked| asked.is_direct()).cloned()) {
        let Some(why) = why_unreachable(session, &asked)? else { continue };
        match modules::release_of(asked.as_str()) {
            Some(release) => {
                let tag = regex!(r"@v?([0-9]+(?:\.[0-9]+)+)(?:$|[#; ])").captures(asked.as_str());
                let pin = tag.map(|tag| format!("=={}", &tag[1])).unwrap_or_default();
                draft.set_pip(
                    asked.rewritten(&format!("{release}{pin}"))?,
                    &format!("the same project's release: {why}"),
                );
            }
            None => {
                draft.leave_out(asked.identity(), &why);
            }
        }
        lost.extend(hosts::of(asked.as_str()));
    }
    for own in draft.own_packages() {
        let mut required = draft.declared_by(session, &own)?.into_iter().flat_map(|declared| declared.pip.requirements);
        if required.any(|asked| hosts::of(asked.as_str()).is_some_and(|host| lost.contains(&host))) {
            draft.put_on_path(&own, "it requires a repository that cannot be reached");
        }
    }
    Ok(())
}

fn why_unreachable(session: &Session, asked: &PipRequirement) -> Result<Option<String>> {
    let context = &session.context;
    let sources = context.sources()?;
    if !sources.allows_host(asked.as_str()) {
        let host = hosts::of(asked.as_str()).unwrap_or_default();
        return Ok(Some(format!("it is on another host, {host}, which CUENV_EXTRA_HOSTS does not list")));
    }
    let repository = regex!(r"git\+([a-z]+://(?:[^/@\s]*@)?[^@#\s;]+)").captures(asked.as_str());
    let Some(url) =
        repository.filter(|_| !context.is_offline).and_then(|found| context.variables.expand(&found[1]).parse().ok())
    else {
        return Ok(None);
    };
    let mut git = context.variables.command("git");
    git.env("GIT_TERMINAL_PROMPT", "0").args(["ls-remote", "--", sources.credentials.add_to(&url).as_str(), "HEAD"]);
    // Outside the repository, whose settings could name programs to run.
    let answers = process::capture(git.current_dir(std::env::temp_dir()), PATIENCE)?.succeeded();
    Ok((!answers).then(|| "its repository cannot be reached".into()))
}
