//! Parses the arguments, runs the command, and shows its error.

use std::{ffi::OsString, sync::Arc};

use clap::ColorChoice;

use crate::{
    cli::{
        app::{self, App},
        internal, logging,
        parser::{self, CommandLine, Subcommands},
        render::error_text,
        terminal::{self, OutputOptions, Terminal},
    },
    model::{
        error::{Error, Result},
        errors::usage::UsageError,
        variant,
    },
    regex,
    util::interrupt,
};

/// Gives the status to exit with.
pub fn main(arguments: Vec<OsString>) -> u8 {
    if let Some(status) = internal::run(&arguments) {
        return status;
    }
    match parser::parse(&arguments) {
        Ok(line) => run(line),
        Err(answer) => show_parsers_answer(&arguments, &answer),
    }
}

fn run(line: CommandLine) -> u8 {
    if line.color != ColorChoice::Auto {
        console::set_colors_enabled(line.color == ColorChoice::Always);
        console::set_colors_enabled_stderr(line.color == ColorChoice::Always);
    }
    let terminal = Arc::new(Terminal::new(OutputOptions {
        json: line.json,
        quiet: line.quiet,
        verbose: line.verbose > 0,
        yes: line.yes,
    }));
    logging::start(terminal.clone(), line.verbose);
    interrupt::install();

    let least_status = if matches!(line.command, Subcommands::Run(_)) { app::RUN_FAILED } else { app::FAILURE };
    let result = App::new(terminal.clone(), line.offline, parser::definition).and_then(|app| run_in(app, line));
    // An interruption reaches here as whatever the library that met it made of it.
    let result = result.or_else(|error| interrupt::check().map_err(Error::from).and(Err(error)));
    result.unwrap_or_else(|error| error_text::show(&terminal, &error).max(least_status))
}

fn run_in(mut app: App, line: CommandLine) -> Result<u8> {
    // As a variable, so that a cuenv which the command starts takes the same.
    if let Some(name) = line.variant {
        app.session.context.variables.set(variant::VARIABLE, name);
    }
    app.session.groups.without = line.no_group;
    if matches!(line.command, Subcommands::Add(_) | Subcommands::Drop(_)) {
        app.edited_groups = line.group;
    } else {
        app.session.groups.only = line.group;
    }
    line.command.run(&app)
}

/// Help, the version, or what is wrong with the arguments.
fn show_parsers_answer(arguments: &[OsString], answer: &clap::Error) -> u8 {
    if !answer.use_stderr() {
        return match terminal::require_written(answer.print()) {
            Ok(()) => app::SUCCESS,
            Err(error) => error_text::show(&Terminal::default(), &error),
        };
    }
    if !arguments.iter().take_while(|word| *word != "--").any(|word| word == "--json") {
        let _ = answer.print();
        return app::BAD_USAGE;
    }
    let printed = answer.to_string();
    let problem = regex!(r"\n\n(Usage:|For more)")
        .split(&printed)
        .next()
        .unwrap_or_default()
        .trim_start_matches("error: ")
        .trim();
    let terminal = Terminal::new(OutputOptions { json: true, ..OutputOptions::default() });
    error_text::show(&terminal, &UsageError::arguments(problem, "see `cuenv --help`").into())
}
