//! The real binary, driven as a user would, against loopback sources and a simulated driver.

#![cfg(target_os = "linux")]

#[path = "../support/mod.rs"]
mod support;

mod addresses;
mod as_of;
mod builds;
mod candidate;
mod catalogue;
mod containment;
mod create;
mod doctor;
mod downloads;
mod extensions;
mod faults;
mod formats;
mod framework_choice;
mod host;
mod interface;
mod lab;
mod ladder;
mod logging;
mod loosening;
mod networks;
mod packs;
mod project;
mod replay;
mod revive;
mod run;
mod seen;
mod shells;
mod slurm;
mod specs;
mod stand_ins;
mod storage;
mod unusable;
mod world;
mod wsl;

use support::packages;
