//! GPUs by the names that people use for them, and by PCI id.

use serde::Deserialize;

use crate::{
    catalog::embedded,
    model::{
        error::Result,
        errors::usage::UsageError,
        gpu::{Arch, Gpu},
    },
    regex,
    util::text,
};

#[derive(Deserialize)]
struct Row {
    sm: Arch,
    /// Several names have slashes between them.
    name: String,
    /// PCI device ids, with spaces between them.
    pci: String,
}

impl Row {
    fn gpu(&self) -> Gpu {
        Gpu { name: self.name.clone(), arch: self.sm }
    }
}

pub struct GpuModels(Vec<Row>);

impl GpuModels {
    pub fn built_in() -> Self {
        Self(embedded::tsv(include_str!("../../data/gpus.tsv")))
    }

    pub fn by_pci_id(&self, id: &str) -> Option<Gpu> {
        self.0.iter().find(|row| row.pci.split(' ').any(|known| known == id)).map(Row::gpu)
    }

    /// A GPU named as `RTX 3090`, `rtx3090`, `3090`, `sm_86` or `8.6`.
    pub fn find(&self, name: &str) -> Result<Gpu, UsageError> {
        if let Some(arch) = Arch::parse(name) {
            return Ok(arch.into());
        }
        let wanted = key(name);
        if !wanted.is_empty()
            && let Some(row) = ["", "rtx", "gtx"].iter().find_map(|series| self.by_key(&format!("{series}{wanted}")))
        {
            return Ok(row.gpu());
        }
        let keys: Vec<_> = self.0.iter().map(|row| key(&row.name)).collect();
        let hint =
            text::suggest(&wanted, keys.iter().map(String::as_str), "A compute capability such as `sm_86` works too");
        Err(UsageError::UnknownGpu { name: name.into(), hint })
    }

    pub fn find_all(&self, names: &[String]) -> Result<Vec<Gpu>, UsageError> {
        names.iter().map(|name| self.find(name)).collect()
    }

    fn by_key(&self, wanted: &str) -> Option<&Row> {
        let matching = self.0.iter().filter(|row| row.name.split('/').any(|name| key(name) == wanted));
        // One name can cover several chips; the one with the most ids is the common card.
        matching.max_by_key(|row| row.pci.len())
    }
}

/// `NVIDIA A100-SXM4-80GB` and `a100` both give `a100`.
fn key(name: &str) -> String {
    let noise = regex!(concat!(
        r"\b(nvidia|geforce|tesla|quadro|hgx|laptop|gpu|mobile|with|max-q|design|generation|blackwell",
        r"|workstation|server|edition|pcie|sxm[0-9]?|nvl|hbm[0-9]e?|3e|ac|[0-9]+ ?gb?)\b"
    ));
    noise.replace_all(&name.to_lowercase(), "").chars().filter(char::is_ascii_alphanumeric).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::error::Error;

    #[test]
    fn gpus_are_found_as_people_and_drivers_name_them() {
        let models = GpuModels::built_in();
        for (name, sm) in [
            ("RTX 3090", 86),
            ("rtx3090", 86),
            ("4090", 89),
            ("a100", 80),
            ("NVIDIA A100-SXM4-80GB", 80),
            ("NVIDIA H100 80GB HBM3", 90),
            ("H200", 90),
            ("NVIDIA GH200 144G HBM3e", 90),
            ("NVIDIA H20-3e", 90),
            ("NVIDIA B300 SXM6 AC", 103),
            ("b300", 103),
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
            assert_eq!(models.find(name).unwrap().arch, Arch(sm), "{name}");
        }
        assert!(Error::from(models.find("rtx 3091").unwrap_err()).hint().unwrap().contains("rtx3090"));
        assert!(models.find("").is_err());
    }
}
