//! Turns values into text and JSON. Scripts rely on the JSON's fields, and a test holds them to a list.

pub mod change_text;
pub mod columns;
pub mod error_text;
pub mod finding_text;
pub mod fix_text;
pub mod library_text;
pub mod markdown;
pub mod report_text;
pub mod summaries;
pub mod tree_text;
pub mod usage_text;
