//! What a resolve is told to move, and what it gives back.

use rattler_conda_types::Subdir;
use serde::Serialize;

use crate::{
    model::{
        error::RouteFailure,
        lock::{Lock, Locked},
        package_names,
        route::Route,
    },
    util::redact,
};

/// Which locked packages may move.
#[derive(Debug, Clone, Default, PartialEq)]
pub enum Update {
    #[default]
    Nothing,
    Packages(Vec<String>),
    Everything,
}

impl Update {
    /// The packages that are to stay as they are.
    pub fn kept_of(&self, locked: &Locked) -> Locked {
        let stays = |name: &str| match self {
            Self::Nothing => true,
            Self::Packages(names) => {
                !names.iter().any(|moved| package_names::normalize(moved) == package_names::normalize(name))
            }
            Self::Everything => false,
        };
        let mut kept = locked.clone();
        kept.conda.retain(|record| stays(record.package_record.name.as_normalized()));
        kept.pypi.retain(|package| stays(&package.name));
        kept
    }
}

#[derive(Debug, Clone)]
pub struct Resolution {
    pub lock: Lock,
    /// Kept out of the lock, since it depends on this machine's network.
    pub passed_over: Vec<PassedOver>,
}

/// A route that was tried before the one that worked.
#[derive(Debug, Clone, Serialize)]
pub struct PassedOver {
    pub platform: Subdir,
    pub route: Route,
    pub reason: String,
}

impl PassedOver {
    pub fn new(platform: Subdir, failure: &RouteFailure) -> Self {
        Self { platform, route: failure.route, reason: redact::text(&failure.error.to_string()) }
    }
}
