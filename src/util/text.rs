//! Text for people to read.

use indexmap::IndexSet;

use crate::regex;

/// The candidate that `word` is most likely a misspelling of.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word: String = word.to_lowercase().chars().take(100).collect();
    candidates
        .into_iter()
        .map(|candidate| (strsim::damerau_levenshtein(&word, &candidate.to_lowercase()), candidate))
        .filter(|(distance, _)| *distance <= (word.len() / 3).max(2))
        .min_by_key(|(distance, candidate)| {
            (*distance, std::cmp::Reverse((strsim::jaro_winkler(&word, candidate) * 1e4) as u32))
        })
        .map(|(_, candidate)| candidate)
}

/// The question "did you mean …?", if some candidate is near.
pub fn did_you_mean<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<String> {
    nearest(word, candidates).map(|nearest| format!("did you mean `{nearest}`?"))
}

/// `advice`, after that question if there is one.
pub fn suggest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>, advice: &str) -> String {
    join(did_you_mean(word, candidates).as_deref().into_iter().chain([advice]), " ")
}

pub fn bytes(count: u64) -> String {
    match count as f64 {
        count if count >= 1e12 => format!("{:.1} TB", count / 1e12),
        count if count >= 1e9 => format!("{:.1} GB", count / 1e9),
        count if count >= 1e6 => format!("{:.0} MB", count / 1e6),
        count if count >= 1e3 => format!("{:.0} kB", count / 1e3),
        count => format!("{count} bytes"),
    }
}

pub fn count(number: usize, noun: &str) -> String {
    match (number, noun.strip_suffix('y')) {
        (1, _) => format!("1 {noun}"),
        (_, Some(stem)) => format!("{number} {stem}ies"),
        _ => format!("{number} {noun}s"),
    }
}

pub fn join(items: impl IntoIterator<Item = impl ToString>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

/// The first few, and how many more there are.
pub fn some_of(items: impl IntoIterator<Item = impl ToString>) -> String {
    const SHOWN: usize = 8;
    let mut items = items.into_iter();
    let shown = join(items.by_ref().take(SHOWN), ", ");
    match items.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

/// The items in their order, each once.
pub fn unique<T: Eq + std::hash::Hash>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    items.into_iter().collect::<IndexSet<_>>().into_iter().collect()
}

pub fn indent(text: &str, by: usize) -> String {
    join(text.lines().map(|line| format!("{:by$}{line}", "")), "\n")
}

/// At most about `limit` characters, ending with a whole word.
pub fn shortened(text: &str, limit: usize) -> String {
    let Some((end, _)) = text.char_indices().nth(limit) else { return text.into() };
    let last_space = text[..end].rfind(' ').unwrap_or(end);
    format!("{} …", text[..last_space].trim_end())
}

pub fn last_lines(text: &str, count: usize) -> String {
    let lines: Vec<_> = text.lines().filter(|line| !line.trim().is_empty()).collect();
    join(lines[lines.len().saturating_sub(count)..].iter().map(|line| shortened(line, 600)), "\n")
}

/// The first two lines and the last six: the kind of an error comes first, and its cause often last.
pub fn both_ends(text: &str) -> String {
    let lines: Vec<_> = text.lines().filter(|line| !line.trim().is_empty()).collect();
    if lines.len() <= 9 {
        return last_lines(text, 9);
    }
    format!("{}\n…\n{}", last_lines(&lines[..2].join("\n"), 2), last_lines(text, 6))
}

/// The part of a compiler's output that is worth reading: its first error, else the end.
pub fn first_error(printed: &str) -> String {
    let lines: Vec<_> = printed.lines().map(str::trim).collect();
    let error = regex!(r"[0-9)]: (fatal )?error|nvcc fatal|undefined reference|cannot find -l");
    match lines.iter().position(|line| error.is_match(line)) {
        Some(first) => last_lines(&lines[first..lines.len().min(first + 3)].join("\n"), 3),
        None => last_lines(printed, 8),
    }
}

/// How deep the round brackets in `text` go. One in quotes closes nothing.
pub fn bracket_depth(text: &str) -> usize {
    let mut quote = None;
    let mut depth: usize = 0;
    let mut deepest = 0;
    for letter in text.chars() {
        match letter {
            '\'' | '"' if quote.is_none() => quote = Some(letter),
            _ if quote == Some(letter) => quote = None,
            // Always, so that a stray quote hides none.
            '(' => depth += 1,
            ')' if quote.is_none() => depth = depth.saturating_sub(1),
            _ => {}
        }
        deepest = deepest.max(depth);
    }
    deepest
}

/// One word of a POSIX shell command, quoted only where it has to be.
pub fn shell_word(word: impl AsRef<std::ffi::OsStr>) -> String {
    let word = word.as_ref().to_string_lossy();
    if !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "_-./=:+,@".contains(c)) {
        return word.into_owned();
    }
    format!("'{}'", word.replace('\'', r"'\''"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shell_words_survive_a_shell() {
        let mut random = fastrand::Rng::with_seed(1);
        let alphabet: Vec<char> = "a '\"$`\\\n;*(~ü#".chars().collect();
        for _ in 0..500 {
            let word: String = (0..random.usize(..8)).map(|_| alphabet[random.usize(..alphabet.len())]).collect();
            assert_eq!(shlex::split(&shell_word(&word)), Some(vec![word]));
        }
    }

    #[test]
    fn only_near_words_are_suggested() {
        assert_eq!(nearest("dependancies", ["channels", "dependencies"]), Some("dependencies"));
        assert_eq!(nearest("zebra", ["channels", "dependencies"]), None);
    }
}
