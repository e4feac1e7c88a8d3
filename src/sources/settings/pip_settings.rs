//! pip's index settings, from its configuration files and `PIP_*` variables.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use crate::{
    model::error::Result,
    util::{error::InputError, os, text_file, variables::Variables},
};

/// `find-links` is left out on purpose: it names one machine's folder, which no lock may hold.
#[derive(Debug, Clone, Default)]
pub struct PipSettings {
    pub index_url: Option<String>,
    pub extra_index_urls: Vec<String>,
    pub trusted_hosts: Vec<String>,
    pub certificate: Option<PathBuf>,
    pub client_certificate: Option<PathBuf>,
    pub proxy: Option<String>,
}

impl PipSettings {
    pub fn load(variables: &Variables) -> Result<Self> {
        let mut sections = ["global", "install"].map(|name| (name, HashMap::new()));
        for path in search_path(variables).into_iter().filter(|path| path.is_file()) {
            let options = ini::ParseOption {
                enabled_quote: false,
                enabled_escape: false,
                enabled_indented_mutiline_value: true,
                ..Default::default()
            };
            let invalid = |error| {
                InputError::invalid_setting(format!("{}:{error}", path.display()), "correct pip's configuration file")
            };
            let file = ini::Ini::load_from_str_opt(&text_file::read(&path)?, options).map_err(invalid)?;
            for (name, values) in &mut sections {
                let pairs = file.section_all(Some(*name)).flat_map(|section| section.iter());
                values
                    .extend(pairs.map(|(key, value)| (key.to_lowercase().replace('_', "-"), value.trim().to_string())));
            }
        }
        let get = |key: &str| {
            let variable = variables.text(&format!("PIP_{}", key.to_uppercase().replace('-', "_")));
            // `[install]` in any file outranks `[global]` in any other.
            let in_files = sections.iter().rev().filter_map(|(_, values)| values.get(key)).map(String::as_str);
            variable.into_iter().chain(in_files).find(|value| !value.is_empty()).map(String::from)
        };
        let list = |key| get(key).unwrap_or_default().split_whitespace().map(String::from).collect();
        let path = |key| {
            let written = PathBuf::from(get(key)?);
            let in_home =
                variables.path(os::HOME).zip(written.strip_prefix("~").ok()).map(|(home, inside)| home.join(inside));
            Some(in_home.unwrap_or(written))
        };
        Ok(Self {
            index_url: get("index-url"),
            extra_index_urls: list("extra-index-url"),
            trusted_hosts: list("trusted-host"),
            certificate: path("cert"),
            client_certificate: path("client-cert"),
            proxy: get("proxy"),
        })
    }
}

/// pip's own order; a later file wins.
fn search_path(variables: &Variables) -> Vec<PathBuf> {
    let named = variables.path("PIP_CONFIG_FILE");
    if named.as_ref().is_some_and(|path| path.as_os_str() == if cfg!(windows) { "nul" } else { "/dev/null" }) {
        return Vec::new();
    }
    let under = |variable: &str, inside: &str| variables.path(variable).map(|folder| folder.join(inside));
    let mut files = if cfg!(windows) {
        Vec::from_iter(under("ProgramData", "pip/pip.ini"))
    } else {
        let shared = variables.text("XDG_CONFIG_DIRS").unwrap_or("/etc/xdg").split(':');
        shared.map(|folder| Path::new(folder).join("pip/pip.conf")).chain(["/etc/pip.conf".into()]).collect()
    };
    if let Some(named) = named.filter(|path| path.is_file()) {
        files.push(named);
    } else if cfg!(windows) {
        files.extend(under("USERPROFILE", "pip/pip.ini"));
        files.extend(under("APPDATA", "pip/pip.ini"));
    } else {
        files.extend(under("HOME", ".pip/pip.conf"));
        files.extend(under("XDG_CONFIG_HOME", "pip/pip.conf").or_else(|| under("HOME", ".config/pip/pip.conf")));
    }
    files
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variables_win_over_a_file_saved_on_windows() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let text = "\u{feff}[global]\r\nindex_url = http://a.test/simple\r\n\
                    extra-index-url =\r\n    http://b.test\r\n    http://c.test\r\ntrusted-host: a.test\r\ncert = ~/ca.pem\r\n";
        std::fs::write(file.path(), text).unwrap();
        let mut variables = Variables::from_iter([("PIP_CONFIG_FILE", file.path())]);
        let settings = PipSettings::load(&variables).unwrap();
        assert_eq!(settings.index_url.as_deref(), Some("http://a.test/simple"));
        assert_eq!(settings.extra_index_urls, ["http://b.test", "http://c.test"]);
        assert_eq!(settings.trusted_hosts, ["a.test"]);
        variables.set(os::HOME, "home");
        assert_eq!(PipSettings::load(&variables).unwrap().certificate.unwrap(), Path::new("home/ca.pem"));
        variables.set("PIP_INDEX_URL", "http://d.test");
        assert_eq!(PipSettings::load(&variables).unwrap().index_url.as_deref(), Some("http://d.test"));
    }
}
