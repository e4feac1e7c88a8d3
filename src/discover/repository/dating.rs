//! The day on which a repository's code was written, which is seldom the day of its last commit.

use std::{path::Path, process::Command, time::Duration};

use jiff::{Timestamp, civil::Date, tz::TimeZone};

use crate::{
    discover::tree::Tree,
    regex,
    util::{process, variables::Variables},
};

/// A commit that adds fewer lines of Python is upkeep, for which nobody set up an environment.
const REAL_WORK: u64 = 40;
const COMMITS_READ: &str = "--max-count=400";

pub struct Dating {
    pub day: Date,
    pub reason: String,
    /// False where the code may be years older than that.
    pub is_sure: bool,
}

/// `snapshots` are the files that give versions, which the other packages have to be as new as.
pub fn of(tree: &Tree, snapshots: &[String], variables: &Variables) -> Option<Dating> {
    let answers =
        run_git(&tree.root, variables, &["rev-parse", "--is-shallow-repository", "--show-prefix"]).unwrap_or_default();
    let mut answers = answers.lines();
    let real_work = (answers.next() == Some("false")).then(|| last_real_work(&tree.root, variables)).flatten();
    // In a folder of a larger repository, the history may only tell when the code was copied there.
    let is_own_history = answers.next().is_none_or(str::is_empty);
    match real_work {
        Some(dating) if is_own_history => {
            let of_snapshot = |file: &String| {
                Some(Dating {
                    day: last_commit(&tree.root, file, variables)?,
                    reason: format!("the last commit of {file}"),
                    is_sure: true,
                })
            };
            snapshots.iter().filter_map(of_snapshot).chain([dating]).max_by_key(|dating| dating.day)
        }
        other => {
            let of_commit =
                |day| Dating { day, reason: "the last commit; the clone lacks its history".into(), is_sure: false };
            let last_change = other
                .or_else(|| last_commit(&tree.root, ".", variables).map(of_commit))
                .or_else(|| newest_file(tree))?;
            Some(latest_mention(tree).filter(|mention| mention.day < last_change.day).unwrap_or(last_change))
        }
    }
}

/// With nothing that the repository's settings could make git run or fetch.
pub fn git(folder: &Path, variables: &Variables) -> Command {
    let mut git = variables.command("git");
    git.current_dir(folder).env("GIT_NO_LAZY_FETCH", "1").env("GIT_ALLOW_PROTOCOL", "none");
    git.args(["-c", "core.fsmonitor=false", "-c", "log.showSignature=false"]);
    git
}

fn run_git(folder: &Path, variables: &Variables, arguments: &[&str]) -> Option<String> {
    process::output_of(git(folder, variables).args(arguments))
}

fn last_real_work(root: &Path, variables: &Variables) -> Option<Dating> {
    let mut log = git(root, variables);
    log.args(["log", COMMITS_READ, "--numstat", "-M", "--root", "--no-ext-diff", "--no-textconv", "--no-merges"]);
    log.args(["--format=@%cd %h", "--date=short", "--", "*.py", "*.ipynb"]);
    let ran = process::capture(&mut log, Duration::from_secs(20)).ok()?;
    let printed = ran.stdout_text();
    // A partial clone lacks the files of its older commits, and git stops there.
    let (day, commit) = newest_real_work(&printed, ran.succeeded())?;
    Some(Dating { day, reason: format!("commit {commit}, the last that wrote much of the code"), is_sure: true })
}

/// With the lines that it added to each kind of file.
struct Commit<'a> {
    day: Date,
    hash: &'a str,
    in_scripts: u64,
    in_notebooks: u64,
}

fn newest_real_work(log: &str, is_whole: bool) -> Option<(Date, &str)> {
    let mut commits: Vec<Commit> = Vec::new();
    for line in log.lines() {
        if let Some((day, hash)) = line.strip_prefix('@').and_then(|rest| rest.split_once(' ')) {
            commits.push(Commit { day: day.parse().ok()?, hash, in_scripts: 0, in_notebooks: 0 });
        } else if let Some(Commit { in_scripts, in_notebooks, .. }) = commits.last_mut() {
            let added: u64 = line.split('\t').next().and_then(|count| count.parse().ok()).unwrap_or(0);
            let counter = if line.contains(".ipynb") { in_notebooks } else { in_scripts };
            // A sweep, as for a licence's year, touches a line or two of every file.
            if added > 2 {
                *counter += added;
            }
        }
    }
    let has_scripts = commits.iter().any(|commit| commit.in_scripts > 0);
    let size = |commit: &Commit| if has_scripts { commit.in_scripts } else { commit.in_notebooks };
    let enough = if is_whole { REAL_WORK.min(commits.iter().map(size).max()?.div_ceil(4)) } else { REAL_WORK };
    // With no commit of any size, the first one wrote it all.
    let chosen = if enough == 0 { commits.last() } else { commits.iter().find(|commit| size(commit) >= enough) };
    chosen.map(|commit| (commit.day, commit.hash))
}

pub fn last_commit(folder: &Path, file: &str, variables: &Variables) -> Option<Date> {
    let arguments = ["--literal-pathspecs", "log", "-1", "--format=%cd", "--date=short", "--", file];
    run_git(folder, variables, &arguments)?.trim().parse().ok()
}

/// An archive keeps the time of its commit.
fn newest_file(tree: &Tree) -> Option<Dating> {
    let modified = |file: &str| Timestamp::try_from(tree.root.join(file).metadata().ok()?.modified().ok()?).ok();
    let newest = tree.matching(regex!(r"\.(py|ipynb)$")).filter_map(modified).max()?.min(Timestamp::now());
    // Some archivers give every file the first day that their format has.
    let day = Some(newest.to_zoned(TimeZone::UTC).date()).filter(|day| day.year() >= 2015)?;
    Some(Dating { day, reason: "the newest Python file; there is no git history".into(), is_sure: false })
}

/// The end of the last year that the README cites a paper of, or that the code or the licence claims a copyright for.
fn latest_mention(tree: &Tree) -> Option<Dating> {
    let year = regex!(concat!(
        r"(?i)arxiv(?:\.org/(?:abs|pdf)/|:)([12][0-9])[01][0-9]\.[0-9]{4}|\byear\s*=\s*\W?20([12][0-9])",
        r"|copyright\W+(?:c\W+)?(?:20[0-9]{2}\W+)*20([12][0-9])"
    ));
    let files = tree.matching(regex!(r"(?i)^(readme|licen[cs]e)[^/]*$|^([^/]+/)?[^/]+\.py$")).take(100);
    let latest_in = |file: &str| {
        let text = tree.text(file).ok()?;
        let years =
            year.captures_iter(&text).filter_map(|found| found.iter().skip(1).flatten().next()?.as_str().parse().ok());
        Some((years.max().map(|year: i16| 2000 + year)?, file.to_string()))
    };
    let (year, file) = files.filter_map(latest_in).max().filter(|(year, _)| *year >= 2016)?;
    Some(Dating {
        day: Date::new(year, 12, 31).ok()?,
        reason: format!("the last year that {file} names"),
        is_sure: false,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn day(log: &str) -> String {
        newest_real_work(log, true).unwrap().0.to_string()
    }

    #[test]
    fn upkeep_does_not_move_the_day() {
        let sweep = "1\t1\ta.py\n".repeat(100);
        let log = format!(
            "@2025-01-01 a\n\n{sweep}@2024-01-01 b\n\n900\t0\tdemo.ipynb\n@2023-01-01 c\n\n5\t1\ta.py\n\
            @2020-06-01 d\n\n60\t9\ta.py\n@2019-01-01 e\n\n5000\t0\ta.py\n"
        );
        assert_eq!(day(&log), "2020-06-01");
    }

    #[test]
    fn a_small_project_has_a_day_too() {
        assert_eq!(day("@2025-01-01 a\n\n1\t1\ta.py\n@2020-06-01 b\n\n6\t0\ta.py\n"), "2020-06-01");
        assert_eq!(day("@2025-01-01 a\n\n1\t1\ta.py\n@2020-06-01 b\n\n2\t0\ta.py\n"), "2020-06-01");
    }
}
