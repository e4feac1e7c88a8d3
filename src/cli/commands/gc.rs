//! `cuenv gc`.

use serde_json::json;

use crate::{
    cli::{app::App, render::columns},
    model::error::Result,
    ops::{
        self,
        garbage::{Garbage, GarbageKind, Reach},
        gc::Sweep,
    },
    util::text,
};

/// Show what no environment needs any more, and delete it
#[derive(clap::Args)]
pub struct Arguments {
    /// Only show it
    #[arg(long)]
    dry_run: bool,
    /// Also previous generations, indexes, tools and compiled wheels
    #[arg(long)]
    all: bool,
    /// Also old generations that hold something that was added or edited by hand
    #[arg(long)]
    discard: bool,
}

impl Arguments {
    pub fn run(self, app: &App) -> Result<u8> {
        let options = app.terminal.options;
        let mut sweep = if options.yes && !self.dry_run { Sweep::Delete } else { Sweep::Look };
        let reach = Reach { is_thorough: self.all, discards: self.discard };
        let mut garbage = ops::gc::collect(&app.session, reach, sweep)?;
        let may_ask = sweep == Sweep::Look && !self.dry_run && !garbage.items.is_empty();
        if may_ask && app.terminal.confirm(&format!("{}\nDelete these?", describe(&garbage, sweep))) {
            sweep = Sweep::Delete;
            garbage = ops::gc::collect(&app.session, reach, sweep)?;
        }

        let is_deleted = sweep == Sweep::Delete;
        let data = json!({"deleted": is_deleted, "bytes": garbage.bytes(), "items": garbage.items, "kept": garbage.kept, "discarded": garbage.discarded});
        app.answer(data, || {
            let listed = if options.verbose { &garbage.items[..] } else { &[] };
            let listed: String = listed.iter().map(|item| format!("{}\n", item.path.display())).collect();
            let next = if !is_deleted && !garbage.items.is_empty() {
                let flags =
                    [if self.all { " --all" } else { "" }, if self.discard { " --discard" } else { "" }].concat();
                format!("Nothing was deleted: `cuenv gc{flags} --yes` does it, and -v lists each item.")
            } else if !self.all {
                "`cuenv gc --all` also takes previous generations, indexes, tools and compiled wheels.".into()
            } else {
                String::new()
            };
            format!("{listed}{}\n{next}", describe(&garbage, sweep))
        })
    }
}

const NOUNS: [(GarbageKind, &str); 4] = [
    (GarbageKind::Generation, "old generation"),
    (GarbageKind::Package, "unused package"),
    (GarbageKind::Rebuildable, "rebuildable item"),
    (GarbageKind::Leftover, "leftover"),
];

fn describe(garbage: &Garbage, sweep: Sweep) -> String {
    let kept: String =
        garbage.kept.iter().map(|kept| format!("\nKept {}: {}", kept.path.display(), kept.reason)).collect();
    if garbage.items.is_empty() {
        return format!("There is nothing to free.{kept}");
    }
    let row = |(kind, noun)| {
        let sizes: Vec<_> = garbage.items.iter().filter(|item| item.kind == kind).map(|item| item.bytes).collect();
        (!sizes.is_empty()).then(|| vec![text::bytes(sizes.iter().sum()), text::count(sizes.len(), noun)])
    };
    let verb = if sweep == Sweep::Delete { "Freed" } else { "Would free" };
    let discarded =
        garbage.discarded.iter().map(|one| format!("\nThat includes {}, though {}", one.path.display(), one.reason));
    let discarded: String = discarded.collect();
    format!(
        "{verb} {}\n{}{discarded}{kept}",
        text::bytes(garbage.bytes()),
        columns::indented(&[], NOUNS.into_iter().filter_map(row))
    )
}
