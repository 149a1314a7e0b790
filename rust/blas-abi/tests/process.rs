//! What belongs to the whole process: its counters, its stderr and its survival. Each test runs in one of its own.

mod common;

use common::*;
use std::path::Path;
use std::process::Command;
use std::ptr::null;

/// Runs `body` in a new process, which must get to its end, and returns its stderr there. In that process it is `None`.
fn stderr_of(settings: &[(&str, &str)], body: impl FnOnce()) -> Option<String> {
    if std::env::var_os("IS_CHILD").is_some() {
        body();
        return None;
    }
    let output = Command::new(std::env::current_exe().unwrap())
        .args(["--exact", "--nocapture", std::thread::current().name().unwrap()])
        .envs([("IS_CHILD", "1"), ("FERRULE_BLAS_DEVICE", "auto"), ("FERRULE_BLAS_REPORT", "false")])
        .envs(settings.iter().copied())
        .output()
        .unwrap();
    let stderr = String::from_utf8(output.stderr).unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("ok. 1 passed"), "{}: {stderr}", output.status);
    Some(stderr)
}

/// Twice a 2x4 matrix of ones times a 4x3 one, with padded rows.
fn product(layout: i32, lda: i32) -> [f64; 8] {
    let (ones, mut c) = ([1.0; 24], [7.0; 8]);
    let ones = ones.as_ptr();
    // SAFETY: the matrices fit their arrays.
    unsafe {
        cblas_dgemm(layout, NO_TRANS, NO_TRANS, 2, 3, 4, 2.0, ones, lda, ones, 6, 0.0, c.as_mut_ptr(), 4)
    };
    c
}

const PRODUCT: [f64; 8] = [8.0, 8.0, 8.0, 7.0, 8.0, 8.0, 8.0, 7.0];

fn counters() -> [u64; 4] {
    let mut counters = [0; 4];
    // SAFETY: there is room for four.
    unsafe { ferrule_blas_counters(&mut counters) };
    counters
}

fn make_bad_calls() {
    assert_eq!([product(0, 5), product(ROW_MAJOR, 3)], [[7.0; 8]; 2]);
    let mut a = 7.0;
    // SAFETY: each operand is one element.
    unsafe { dspr_(&b'u', &1, &1.0, &1.0, &0, &mut a) };
    assert_eq!((a, counters()), (7.0, [0; 4]));
    assert_eq!(product(ROW_MAJOR, 5), PRODUCT);
}

const COMPLAINTS: &str = "\
Ferrule: argument 1 of cblas_dgemm is invalid, so the call did nothing
Ferrule: argument 9 of cblas_dgemm is invalid, so the call did nothing
Ferrule: argument 5 of dspr is invalid, so the call did nothing
";

#[test]
fn a_bad_argument_is_printed_and_the_process_goes_on() {
    let Some(stderr) = stderr_of(&[], make_bad_calls) else { return };
    assert_eq!(stderr, COMPLAINTS);
}

#[test]
fn the_handlers_of_another_blas_do_not_get_to_end_the_process() {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let (source, library) = (folder.join("stop.c"), folder.join("libotherblas.so"));
    if !library.exists() {
        let code = "#include <stdlib.h>\nvoid xerbla_() { exit(0); }\nvoid cblas_xerbla() { exit(0); }\n";
        std::fs::write(&source, code).unwrap();
        assert!(
            Command::new("cc")
                .args(["-shared", "-fPIC", "-o"])
                .args([&library, &source])
                .status()
                .unwrap()
                .success()
        );
    }
    let Some(stderr) = stderr_of(&[("LD_PRELOAD", library.to_str().unwrap())], make_bad_calls) else {
        return;
    };
    assert_eq!(stderr, COMPLAINTS);
}

#[test]
fn calls_and_work_are_counted_and_reported_at_exit() {
    let calls = || {
        assert_eq!((product(ROW_MAJOR, 5), counters()), (PRODUCT, [1, 48, 0, 0]));
        // SAFETY: the vectors fit their arrays, and an empty one is not read.
        unsafe {
            cblas_ddot(5, [1.0; 5].as_ptr(), 1, [1.0; 5].as_ptr(), 1);
            cblas_ddot(0, null(), 1, null(), 1);
        }
    };
    let Some(stderr) = stderr_of(&[("FERRULE_BLAS_REPORT", "true")], calls) else { return };
    assert_eq!(stderr, "Ferrule: BLAS cpu_calls=2 cpu_flops=58 gpu_calls=0 gpu_flops=0\n");
}

#[test]
fn the_cpu_stands_in_for_a_missing_gpu_and_says_so_once() {
    let calls = || {
        assert_eq!([product(ROW_MAJOR, 5), product(ROW_MAJOR, 5)], [PRODUCT; 2]);
        assert_eq!(counters(), [2, 96, 0, 0]);
    };
    let settings = [("FERRULE_BLAS_DEVICE", "gpu"), ("CUDA_VISIBLE_DEVICES", "")];
    let Some(stderr) = stderr_of(&settings, calls) else { return };
    assert_eq!(stderr.matches("failed on the GPU").count(), 1, "{stderr}");
}

#[test]
fn a_product_is_right_in_an_exit_handler() {
    extern "C" fn multiply() {
        let (n, ones, mut c) = (300, vec![1.0; 90_000], vec![0.0; 90_000]);
        let ones = ones.as_ptr();
        // SAFETY: the matrices fit their vectors.
        unsafe {
            cblas_dgemm(ROW_MAJOR, NO_TRANS, NO_TRANS, n, n, n, 1.0, ones, n, ones, n, 0.0, c.as_mut_ptr(), n)
        };
        assert!(c.iter().all(|&sum| sum == 300.0));
    }
    let body = || {
        unsafe extern "C" fn at_thread_exit(_: *mut libc::c_void) {
            multiply();
        }
        let thread = std::thread::spawn(|| {
            let mut key = 0;
            // SAFETY: the key is ours, and its value is never read.
            unsafe {
                libc::pthread_key_create(&raw mut key, Some(at_thread_exit));
                libc::pthread_setspecific(key, std::ptr::dangling());
            }
            multiply();
        });
        thread.join().unwrap();
    };
    assert_eq!(stderr_of(&[("FERRULE_BLAS_DEVICE", "cpu")], body).unwrap_or_default(), "");
}
