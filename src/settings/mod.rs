//! Where things are kept, and where packages may come from.

mod condarc;
mod folders;
mod pip;
mod sources;

pub use condarc::{CondaSettings, Verification};
pub use folders::{Folders, LinkMode};
pub use pip::PipSettings;
pub use sources::{Sources, WheelIndex, as_folder, channel_label};
