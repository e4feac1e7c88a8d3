//! The ways to get a framework.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::util::text;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Route {
    #[default]
    Channels,
    Wheels,
    CondaForge,
}

impl Route {
    pub const ALL: [Self; 3] = [Self::Channels, Self::Wheels, Self::CondaForge];

    pub fn name(self) -> &'static str {
        match self {
            Self::Channels => "channels",
            Self::Wheels => "wheels",
            Self::CondaForge => "conda-forge",
        }
    }
}

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for Route {
    type Err = String;

    fn from_str(name: &str) -> std::result::Result<Self, String> {
        let known = Self::ALL.into_iter().find(|route| route.name().eq_ignore_ascii_case(name));
        known.ok_or_else(|| format!("`{name}` is not a route; the routes are {}", text::join(Self::ALL, ", ")))
    }
}
