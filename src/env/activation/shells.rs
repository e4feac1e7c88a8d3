//! Writes changes of variables in each shell's language. A value is always data, never code.

use std::{
    ffi::OsStr,
    path::{Path, PathBuf},
};

use base64::{Engine, engine::general_purpose::STANDARD};

use crate::util::{
    text,
    variables::{self, Variables},
};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Shell {
    Bash,
    Zsh,
    Fish,
    Powershell,
}

impl Shell {
    /// By its program's name, in any letter case.
    pub fn named(name: &str) -> Option<Self> {
        match name.to_lowercase().as_str() {
            "bash" => Some(Self::Bash),
            "zsh" => Some(Self::Zsh),
            "fish" => Some(Self::Fish),
            "powershell" | "pwsh" => Some(Self::Powershell),
            _ => None,
        }
    }

    /// ASCII only, so that no locale or console encoding can change it.
    pub fn quote(self, value: impl AsRef<OsStr>) -> String {
        let bytes = value.as_ref().as_encoded_bytes();
        let escaped = |escape: fn(u8) -> String| -> String {
            bytes
                .iter()
                .map(|byte| {
                    if byte.is_ascii_alphanumeric() || b"/._-:=+, ".contains(byte) {
                        char::from(*byte).into()
                    } else {
                        escape(*byte)
                    }
                })
                .collect()
        };
        match self {
            Self::Bash | Self::Zsh => format!("$'{}'", escaped(|byte| format!("\\x{byte:02x}"))),
            Self::Fish => format!("'{}'", escaped(|byte| format!("'\\X{byte:02x}'"))),
            Self::Powershell => {
                format!("([Text.Encoding]::UTF8.GetString([Convert]::FromBase64String('{}')))", STANDARD.encode(bytes))
            }
        }
    }

    /// The commands that turn `from` into `to`.
    pub fn script(self, from: &Variables, to: &Variables) -> String {
        let line = |name: &str, value: Option<&OsStr>| match (self, value.map(|value| self.quote(value))) {
            (Self::Bash | Self::Zsh, Some(value)) => format!("export {name}={value}\n"),
            (Self::Bash | Self::Zsh, None) => format!("unset {name}\n"),
            (Self::Fish, Some(value)) => format!("set -gx {name} {value};\n"),
            (Self::Fish, None) => format!("set -e -g {name};\n"),
            (Self::Powershell, Some(value)) => format!("$env:{name} = {value}\n"),
            (Self::Powershell, None) => format!("Remove-Item -ErrorAction Ignore Env:{name}\n"),
        };
        from.changes_to(to)
            .iter()
            .filter_map(|(name, value)| {
                Some(line(name.to_str().filter(|name| variables::is_name(name))?, value.as_deref()))
            })
            .collect()
    }

    /// Sets the variable, not exported, in which the hook keeps what it saw last.
    pub fn remember(self, seen: &str) -> String {
        match self {
            Self::Bash | Self::Zsh => format!("_cuenv_seen={seen}\n"),
            Self::Fish => format!("set -g _cuenv_seen {seen};\n"),
            Self::Powershell => format!("$global:_cuenv_seen = '{seen}'\n"),
        }
    }

    /// Lets bash and zsh tell by themselves that none of `files` is newer than `entered`.
    pub fn watch(self, entered: &Path, files: &[PathBuf]) -> String {
        match self {
            Self::Bash | Self::Zsh => format!(
                "_cuenv_entered={}\n_cuenv_watched=({})\n",
                self.quote(entered),
                text::join(files.iter().map(|file| self.quote(file)), " ")
            ),
            Self::Fish | Self::Powershell => String::new(),
        }
    }

    pub fn hook(self, cuenv: &Path) -> String {
        let source = match self {
            Self::Bash => {
                concat!(include_str!("hooks/common.sh"), include_str!("hooks/hook.bash")).replace("@SHELL@", "bash")
            }
            Self::Zsh => {
                concat!(include_str!("hooks/common.sh"), include_str!("hooks/hook.zsh")).replace("@SHELL@", "zsh")
            }
            Self::Fish => include_str!("hooks/hook.fish").into(),
            Self::Powershell => include_str!("hooks/hook.ps1").into(),
        };
        source.replace("@CUENV@", &self.quote(cuenv))
    }
}
