//! The host in an address, however git or pip spell it.

use url::Url;

use crate::regex;

pub const UNREADABLE: &str = "a host that cannot be read";

/// `None` for a local path or a `file:` URL.
pub fn of(address: &str) -> Option<String> {
    let url = regex!(r"(?i)(?:^|[^a-z])([a-z]+://\S+)").captures(address)?;
    // It is on no list, and its text is not given back, since that may hold a token.
    let Ok(parsed) = Url::parse(&url[1]) else { return Some(UNREADABLE.into()) };
    parsed.host_str().map(str::to_lowercase)
}

/// From a list with commas or spaces between the names. Ports play no part.
pub fn listed_in(list: &str) -> Vec<String> {
    let entries = list.split([',', ' ']).filter(|entry| !entry.is_empty());
    entries.filter_map(|entry| of(entry).or_else(|| of(&format!("http://{entry}")))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_host_is_found_in_every_spelling() {
        for (address, host) in [
            ("a @ git+https://me:pw@Git.test:8443/a.git@v1#egg=a", Some("git.test")),
            ("git+ssh://git@git.test/a.git", Some("git.test")),
            ("https://good.test@other.test/a.whl ; os_name == 'nt'", Some("other.test")),
            ("a @ file:///wheels/a.whl", None),
            ("./wheels", None),
        ] {
            assert_eq!(of(address).as_deref(), host, "{address}");
        }
        assert_eq!(listed_in("A.test:80, https://b.test/x,"), ["a.test", "b.test"]);
    }
}
