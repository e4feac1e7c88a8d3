//! Finding codes. `build.rs` makes a variant of each entry in `data/codes.yaml`: `gpu-too-new` is `Code::GpuTooNew`.

use std::fmt;

use serde::{Deserialize, Serialize};

macro_rules! code_enum {
    ($($variants:tt)*) => {
        /// A published code never changes its meaning.
        #[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
        pub enum Code {
            $($variants)*
            /// From a lock that a later cuenv wrote.
            #[serde(untagged)]
            Unknown(String),
        }
    };
}

include!(concat!(env!("OUT_DIR"), "/codes.rs"));

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
