//! The real binary, driven as a user would, against loopback sources and a simulated driver.

#![cfg(target_os = "linux")]

#[path = "../support/mod.rs"]
mod support;

mod addresses;
mod as_of;
mod bisect;
mod branches;
mod builds;
mod by_hand;
mod candidate;
mod catalogue;
mod causes;
mod containment;
mod create;
mod doctor;
mod downloads;
mod earlier_results;
mod editors;
mod extensions;
mod faults;
mod formats;
mod framework_choice;
mod groups;
mod host;
mod image_bases;
mod image_recipes;
mod image_registries;
mod images;
mod interface;
mod kept_work;
mod lab;
mod ladder;
mod listed_packages;
mod logging;
mod loosening;
mod manual;
mod model;
mod networks;
mod packs;
mod patches;
mod places;
mod processes;
mod project;
mod project_files;
mod questions;
mod removal;
mod replay;
mod revive;
mod run;
mod secrets;
mod seen;
mod several_gpus;
mod shells;
mod slurm;
mod specs;
mod staleness;
mod stand_ins;
mod storage;
mod tasks;
mod unusable;
mod up;
mod variants;
mod world;
mod wsl;

use support::packages;
