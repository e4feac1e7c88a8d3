//! Any bytes as a requirements file, and each line also as a conda requirement.

#![no_main]

use cuenv::{
    discover::requirements_file,
    model::{conda_requirement::CondaRequirement, pip_line::PipLine, source_line::SourceLine},
    util::{redact, text_file},
};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for (number, text) in requirements_file::logical_lines(&text_file::decode(bytes)) {
        let _ = CondaRequirement::parse(&text);
        for line in requirements_file::parse_line(&text, &SourceLine::new("f", number)).unwrap_or_default() {
            let _ = PipLine::parse_all(&redact::by_shape(&line.to_string()), None);
            if let Some(requirement) = line.requirement() {
                requirement.local_path();
                requirement.depends_on_python("linux-64".parse().unwrap());
            }
        }
    }
});
