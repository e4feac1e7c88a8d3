//! GPUs by the names that people use for them, and by PCI id.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use super::cuda;
use crate::{
    error::{Error, Result},
    regex,
    support::text,
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Gpu {
    pub name: String,
    pub sm: u32,
}

#[derive(Deserialize)]
struct Row {
    sm: u32,
    name: String,
    pci: String,
}

fn rows() -> &'static [Row] {
    static ROWS: LazyLock<Vec<Row>> = LazyLock::new(|| cuda::table(include_str!("../../data/gpus.tsv")));
    &ROWS
}

impl std::fmt::Display for Gpu {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.name.starts_with("sm_") { f.write_str(&self.name) } else { write!(f, "{} (sm_{})", self.name, self.sm) }
    }
}

pub fn by_pci_id(id: &str) -> Option<Gpu> {
    rows()
        .iter()
        .find(|row| row.pci.split(' ').any(|known| known == id))
        .map(|row| Gpu { name: row.name.clone(), sm: row.sm })
}

/// `NVIDIA A100-SXM4-80GB` and `a100` both give `a100`.
fn key(name: &str) -> String {
    let noise = regex!(
        r"\b(nvidia|geforce|tesla|quadro|hgx|laptop|gpu|mobile|with|max-q|design|generation|blackwell|workstation|server|edition|pcie|sxm[0-9]?|nvl|hbm[0-9]e?|[0-9]+ ?gb)\b"
    );
    noise.replace_all(&name.to_lowercase(), "").chars().filter(char::is_ascii_alphanumeric).collect()
}

/// A GPU named as `RTX 3090`, `rtx3090`, `3090`, `sm_86` or `8.6`.
pub fn find(name: &str) -> Result<Gpu> {
    let lower = name.trim().to_lowercase();
    if let Some(found) =
        regex!(r"^(?:(?:sm|compute)_?([0-9]{1,2})([0-9])[af]?|([0-9]{1,2})\.([0-9]))$").captures(&lower)
    {
        let sm = found.iter().skip(1).flatten().fold(0, |sm, part| sm * 10 + part.as_str().parse::<u32>().unwrap_or(0));
        return Ok(Gpu { name: format!("sm_{sm}"), sm });
    }
    let wanted = key(name);
    let named = |start: &str| {
        let matching =
            rows().iter().filter(|row| row.name.split('/').any(|part| key(part) == format!("{start}{wanted}")));
        // One name can cover several chips; the one with the most ids is the common card.
        matching.max_by_key(|row| row.pci.len())
    };
    if let Some(row) = ["", "rtx", "gtx"].into_iter().find_map(named).filter(|_| !wanted.is_empty()) {
        return Ok(Gpu { name: row.name.clone(), sm: row.sm });
    }
    let keys: Vec<_> = rows().iter().map(|row| key(&row.name)).collect();
    let nearest = text::nearest(&wanted, keys.iter().map(String::as_str))
        .map(|key| format!("did you mean `{key}`? Or "))
        .unwrap_or_default();
    Err(Error::usage("unknown-gpu", format!("`{name}` is not a GPU that cuenv knows"))
        .hint(format!("{nearest}give its compute capability, like `sm_86`")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gpus_are_found_as_people_and_drivers_name_them() {
        for (name, sm) in [
            ("RTX 3090", 86),
            ("rtx3090", 86),
            ("4090", 89),
            ("a100", 80),
            ("NVIDIA A100-SXM4-80GB", 80),
            ("NVIDIA H100 80GB HBM3", 90),
            ("H200", 90),
            ("Quadro P5000", 61),
            ("Tesla V100-PCIE-16GB", 70),
            ("t4", 75),
            ("K80", 37),
            ("GTX 1080 Ti", 61),
            ("A6000", 86),
            ("GT 1030", 61),
            ("NVIDIA RTX 6000 Ada Generation", 89),
            ("Quadro RTX 8000", 75),
            ("RTX 5090", 120),
            ("sm_120", 120),
            ("8.6", 86),
            ("sm_90a", 90),
        ] {
            assert_eq!(find(name).unwrap().sm, sm, "{name}");
        }
        assert!(find("rtx 3091").unwrap_err().hint.unwrap().contains("rtx3090"));
        assert!(find("").is_err());
    }
}
