//! Compiles CUDA C once: results are kept in memory and on disk, under a hash of all that they depend on.

use super::disk_cache::DiskCache;
use crate::settings::Settings;
use crate::{Compiler, Result};
use once_cell::sync::OnceCell;
use quick_cache::Weighter;
use quick_cache::sync::Cache;
use sha2::{Digest, Sha256};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

const MEMORY_LIMIT: u64 = 64 << 20;

pub(super) type Hash = [u8; 32];

/// NVRTC behind two caches.
pub struct CachedCompiler {
    settings: &'static Settings,
    /// The NVRTC for a driver of CUDA 12, and for any newer one.
    compilers: [OnceCell<Result<Compiler>>; 2],
    memory: Cache<Hash, Arc<[u8]>, BySize>,
    disk: DiskCache,
    requests: AtomicU64,
    disk_hits: AtomicU64,
    compilations: AtomicU64,
}

/// Where the process's compiled code came from.
#[derive(Clone, Copy, Debug)]
pub struct CompilerStats {
    /// Runs of NVRTC, failed ones too.
    pub compilations: u64,
    /// Results read from disk.
    pub disk_hits: u64,
    /// Results found in memory.
    pub memory_hits: u64,
}

#[derive(Clone)]
struct BySize;

impl Weighter<Hash, Arc<[u8]>> for BySize {
    fn weight(&self, _: &Hash, image: &Arc<[u8]>) -> u64 {
        image.len() as u64 + 1
    }
}

impl CachedCompiler {
    pub(crate) fn new(settings: &'static Settings) -> Self {
        let (compilers, requests, disk_hits, compilations) = Default::default();
        let memory = Cache::with_weighter(32, MEMORY_LIMIT, BySize);
        Self {
            settings,
            compilers,
            memory,
            disk: DiskCache::new(settings),
            requests,
            disk_hits,
            compilations,
        }
    }

    /// A cubin for a compute capability, such as 90, or PTX if NVRTC is too old for that. `cuda_major` is the
    /// newest CUDA that the driver supports.
    pub fn compile(
        &self,
        cuda_major: u32,
        capability: u32,
        source: &str,
        options: &[String],
    ) -> Result<Arc<[u8]>> {
        let loaded = self.compilers[usize::from(cuda_major > 12)]
            .get_or_init(|| Compiler::load(self.settings, cuda_major));
        let compiler = loaded.as_ref().map_err(Clone::clone)?;
        let source = source.trim_start_matches('\u{feff}');
        let all_options = compiler.complete_options(capability, options)?;
        self.requests.fetch_add(1, Relaxed);
        let compile = || {
            self.compilations.fetch_add(1, Relaxed);
            compiler.image("kernel.cu", source, &all_options).map(Arc::from)
        };
        if reads_users_files(source, options) {
            return compile();
        }
        let parts = [compiler.identity(), source].into_iter().chain(all_options.iter().map(String::as_str));
        let hash = parts
            .fold(Sha256::new(), |hash, part| hash.chain_update(part.len().to_le_bytes()).chain_update(part));
        let hash = hash.finalize().into();
        self.memory.get_or_insert_with(&hash, || match self.disk.read(&hash) {
            Some(image) => {
                self.disk_hits.fetch_add(1, Relaxed);
                Ok(image.into())
            }
            None => compile().inspect(|image: &Arc<[u8]>| self.disk.write(&hash, image)),
        })
    }

    /// The counts so far.
    pub fn stats(&self) -> CompilerStats {
        let (compilations, disk_hits) = (self.compilations.load(Relaxed), self.disk_hits.load(Relaxed));
        CompilerStats {
            compilations,
            disk_hits,
            memory_hits: self.requests.load(Relaxed).saturating_sub(compilations + disk_hits),
        }
    }
}

/// Whether the result may depend on a file that is not the toolkit's. The hash would not see such a file change.
fn reads_users_files(source: &str, options: &[String]) -> bool {
    let is_toolkits = |name: &str| {
        name.strip_prefix('<').is_some_and(|name| !name.starts_with('/') && !name.contains(".."))
    };
    let directives =
        source.lines().filter_map(|line| line.split_once('#')).map(|(_, rest)| rest.trim_start());
    let mut includes = directives.filter_map(|directive| directive.strip_prefix("include"));
    let names_a_place = |option: &String| option.trim_start().starts_with("-I") || option.contains("include");
    options.iter().any(names_a_place) || includes.any(|name| !is_toolkits(name.trim_start()))
}
