//! Makes the enum `Code` from `data/codes.yaml`, so that a finding code is written down once.

use std::{env, error::Error, fs, path::Path};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=data/codes.yaml");
    let mut variants = String::new();
    for line in fs::read_to_string("data/codes.yaml")?.lines() {
        if let Some(code) = line.strip_prefix("  - code: ") {
            let variant: String = code.split('-').map(capitalized).collect();
            variants += &format!("#[serde(rename = {code:?})] {variant},\n");
        }
    }
    fs::write(Path::new(&env::var("OUT_DIR")?).join("codes.rs"), format!("code_enum! {{\n{variants}}}"))?;
    Ok(())
}

fn capitalized(word: &str) -> String {
    word[..1].to_uppercase() + &word[1..]
}
