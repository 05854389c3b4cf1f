//! What `doctor` says of AMD's GPUs.

use anyhow::{Result, ensure};
use rocprofiler_sys::Sdk;

pub fn try_sdk() -> Result<String> {
    let sdk = Sdk::find(None)?;
    let (gpus, found): (Vec<_>, _) =
        (sdk.gpus()?.iter().map(|gpu| gpu.title()).collect(), sdk.path.display());
    ensure!(!gpus.is_empty(), "{found} sees no GPU. Check with: rocminfo");
    Ok(format!(
        "{found} ({}), with {}. This back end has not yet run on hardware",
        sdk.version,
        gpus.join(", ")
    ))
}
