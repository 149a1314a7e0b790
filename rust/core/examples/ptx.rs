//! Compiles each of our `.cu` files to the `.ptx` file beside it, or with `--check` fails if one is out of date.
//! `./dev ptx` runs it with the right NVRTC.

use ferrule_core::Compiler;
use ferrule_core::settings::Settings;
use std::error::Error;
use std::fs;

fn main() -> Result<(), Box<dyn Error>> {
    let check = std::env::args().any(|argument| argument == "--check");
    let compiler = Compiler::load(&Settings::default(), 12)?;
    let sources = format!("{}/src/**/*.cu", glob::Pattern::escape(env!("CARGO_MANIFEST_DIR")));
    for source in glob::glob(&sources)? {
        let source = source?;
        let name = source.file_name().unwrap_or_default().to_string_lossy();
        let folder = source.parent().ok_or("a source has no folder")?;
        // Maxwell is the oldest architecture that CUDA 12 supports.
        let architecture = if folder.ends_with("hopper") { "90a" } else { "50" };
        let options = [
            format!("--gpu-architecture=compute_{architecture}"),
            format!("--include-path={}", folder.display()),
            "--std=c++17".into(),
        ];
        let ptx = compiler.image(&name, &fs::read_to_string(&source)?, &options)?;
        let target = source.with_extension("ptx");
        if fs::read(&target).is_ok_and(|old| old == ptx) {
            continue;
        } else if check {
            return Err(format!("{} is out of date: run ./dev ptx", target.display()).into());
        }
        fs::write(target, ptx)?;
    }
    Ok(())
}
