//! NVRTC, which compiles CUDA C and needs no GPU.

use super::search::Search;
use super::symbols::{Api, Outcome, status_text};
use crate::settings::Settings;
use crate::{Kind, Result};
use cudarc::nvrtc::sys::{self, nvrtcProgram, nvrtcResult};
use std::ffi::{CString, c_char, c_int};
use std::path::PathBuf;
use std::ptr::null;

api! {
    Nvrtc in sys;
    fn nvrtcVersion(major: *mut c_int, minor: *mut c_int);
    fn nvrtcCreateProgram(
        program: *mut nvrtcProgram, source: *const c_char, name: *const c_char, headers: c_int,
        header_texts: *const *const c_char, header_names: *const *const c_char
    );
    fn nvrtcDestroyProgram(program: *mut nvrtcProgram);
    fn nvrtcCompileProgram(program: nvrtcProgram, count: c_int, options: *const *const c_char);
    fn nvrtcGetProgramLogSize(program: nvrtcProgram, bytes: *mut usize);
    fn nvrtcGetProgramLog(program: nvrtcProgram, log: *mut c_char);
    fn nvrtcGetPTXSize(program: nvrtcProgram, bytes: *mut usize);
    fn nvrtcGetPTX(program: nvrtcProgram, ptx: *mut c_char);
}

impl Api for Nvrtc {
    const NAME: &str = "NVRTC";

    fn explain(&self, status: u32) -> (Kind, String) {
        (Kind::Backend, status_text(self.library, "nvrtcGetErrorString", status))
    }
}

/// A loaded NVRTC.
pub struct Compiler {
    api: Nvrtc,
    path: PathBuf,
}

struct Program<'a> {
    api: &'a Nvrtc,
    handle: nvrtcProgram,
}

type SizeOf = for<'a> unsafe fn(&'a Nvrtc, nvrtcProgram, *mut usize) -> Outcome<'a, Nvrtc>;
type Fetch = for<'a> unsafe fn(&'a Nvrtc, nvrtcProgram, *mut c_char) -> Outcome<'a, Nvrtc>;

impl Compiler {
    /// Finds NVRTC where `settings` say.
    pub fn load(settings: &Settings) -> Result<Self> {
        let names = [13, 12].map(|major| format!("libnvrtc.so.{major}"));
        let found = Search::new(settings).load(&names, Some("libnvrtc-builtins.so.N.*"))?;
        Ok(Self { api: Nvrtc::bind(found.library), path: found.path })
    }

    /// The file, its version, and any functions that it lacks.
    pub fn describe(&self) -> Result<String> {
        let (mut major, mut minor) = (0, 0);
        // SAFETY: the call writes only the locals.
        unsafe { self.api.nvrtcVersion(&raw mut major, &raw mut minor) }?;
        Ok(super::describe(&format!("{}, version {major}.{minor}", self.path.display()), &self.api.missing()))
    }

    /// Compiles to PTX. The error for bad source carries the compiler's log.
    pub fn ptx(&self, name: &str, source: &str, options: &[String]) -> Result<Vec<u8>> {
        let mut ptx =
            self.compile(name, source, options)?.fetch(Nvrtc::nvrtcGetPTXSize, Nvrtc::nvrtcGetPTX)?;
        ptx.pop();
        Ok(ptx)
    }

    fn compile(&self, name: &str, source: &str, options: &[String]) -> Result<Program<'_>> {
        let text = |text: &str| {
            CString::new(text).map_err(|nul| error!(Argument, "a text has a NUL at {}", nul.nul_position()))
        };
        let (name, source) = (text(name)?, text(source)?);
        let options = options.iter().map(|option| text(option)).collect::<Result<Vec<_>>>()?;
        let options: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
        let (api, mut handle) = (&self.api, std::ptr::null_mut());
        // SAFETY: the strings outlive the calls, and the program is live until it is dropped.
        unsafe {
            api.nvrtcCreateProgram(&raw mut handle, source.as_ptr(), name.as_ptr(), 0, null(), null())?;
            let program = Program { api, handle };
            let Err(failure) = api.nvrtcCompileProgram(handle, options.len() as c_int, options.as_ptr())
            else {
                return Ok(program);
            };
            let users = [nvrtcResult::NVRTC_ERROR_COMPILATION, nvrtcResult::NVRTC_ERROR_INVALID_OPTION];
            let kind = if users.iter().any(|&status| failure.status == Some(status as u32)) {
                Kind::Argument
            } else {
                Kind::Backend
            };
            let log = program.fetch(Nvrtc::nvrtcGetProgramLogSize, Nvrtc::nvrtcGetProgramLog)?;
            let log = String::from_utf8_lossy(&log);
            Err(crate::Error::new(
                kind,
                format!("{}\n{}", crate::Error::from(failure), log.trim_end_matches(['\0', '\n'])),
            ))
        }
    }
}

impl Program<'_> {
    fn fetch(&self, size_of: SizeOf, fetch: Fetch) -> Result<Vec<u8>> {
        let mut size = 0;
        // SAFETY: the program is live, and the vector has the size that NVRTC asks for.
        unsafe {
            size_of(self.api, self.handle, &raw mut size)?;
            let mut bytes = vec![0u8; size];
            fetch(self.api, self.handle, bytes.as_mut_ptr().cast())?;
            Ok(bytes)
        }
    }
}

impl Drop for Program<'_> {
    fn drop(&mut self) {
        // SAFETY: the program is ours. NVRTC refuses only a null one.
        let _ = unsafe { self.api.nvrtcDestroyProgram(&raw mut self.handle) };
    }
}
