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
        let Some(headers) = toolkit_headers(source, options) else { return compile() };
        let files =
            headers.iter().flat_map(|name| compiler.header_folders().map(move |folder| folder.join(name)));
        let versions =
            files.filter_map(|file| file.metadata().ok()).map(|file| (file.len(), file.modified().ok()));
        let versions = format!("{:?}", versions.collect::<Vec<_>>());
        let parts = [compiler.identity(), &versions, source]
            .into_iter()
            .chain(all_options.iter().map(String::as_str));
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

/// The headers that the source names, or `None` if it may read a file that is not the toolkit's, which the hash
/// would not see change.
fn toolkit_headers(source: &str, options: &[String]) -> Option<Vec<String>> {
    if options.iter().any(|option| option.trim_start().starts_with("-I") || option.contains("include")) {
        return None;
    }
    let source = source.replace("\\\r\n", "").replace("\\\n", "");
    // A directive's name follows `#`, its digraph `%:`, or a comment.
    let directives =
        source.match_indices("include").filter(|(at, _)| source[..*at].trim_end().ends_with(['#', ':', '/']));
    let name = |(at, word): (usize, &str)| {
        let (name, _) = source[at + word.len()..].trim_start().strip_prefix('<')?.split_once('>')?;
        (!name.starts_with('/') && !name.contains("..")).then(|| name.to_owned())
    };
    directives.map(name).collect()
}

#[cfg(test)]
mod tests {
    use super::toolkit_headers;

    #[test]
    fn every_spelling_of_a_users_include_is_seen() {
        let spellings = [
            "# include",
            "/* #12 */ #include",
            "#/**/include",
            "#\\\ninclude",
            "#inc\\\r\nlude",
            "%:include",
        ];
        for spelling in spellings {
            assert_eq!(toolkit_headers(&format!("{spelling} \"mine.h\""), &[]), None, "{spelling}");
            assert_eq!(toolkit_headers(&format!("{spelling} <cuda_fp16.h>"), &[]).unwrap(), ["cuda_fp16.h"]);
        }
        assert_eq!(toolkit_headers("// sums include the last", &[]), Some(vec![]));
    }
}
