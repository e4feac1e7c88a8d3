//! The real binary, driven as a user would, against loopback sources and a simulated driver.

#![cfg(target_os = "linux")]

#[path = "../support/mod.rs"]
mod support;

mod addresses;
mod candidate;
mod catalogue;
mod containment;
mod create;
mod doctor;
mod downloads;
mod extensions;
mod faults;
mod formats;
mod host;
mod interface;
mod lab;
mod ladder;
mod logging;
mod packs;
mod project;
mod replay;
mod revive;
mod run;
mod seen;
mod shells;
mod slurm;
mod storage;
mod unusable;
mod world;
mod wsl;

use support::packages;
