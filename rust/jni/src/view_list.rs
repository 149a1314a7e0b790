//! A list of views, from the words that `ViewList` packs it into: runs, each a header and then its offsets.

use crate::arguments::{Argument, Words, count, words};
use crate::java::Jni;
use ferrule_core::Result;
use ferrule_core::array::Run;
use ferrule_core::handle::{self, Held};
use jni::sys::jobject;

/// The run's length, the handle, the rows and their stride, and the columns and theirs.
type Header = [u64; 6];

pub struct ViewList<'a>(pub Vec<Run<'a>>);

fn runs(mut rest: &[u64]) -> impl Iterator<Item = (&Header, &[u64])> {
    std::iter::from_fn(move || {
        let (header, after): (&Header, _) = rest.split_first_chunk()?;
        let offsets;
        (offsets, rest) = after.split_at(header[0] as usize);
        Some((header, offsets))
    })
}

impl Argument for ViewList<'_> {
    const SIGNATURE: &'static str = "[J";
    type Raw = jobject;
    type Held = (Words, Vec<Held>);
    type Lent<'call> = ViewList<'call>;

    unsafe fn hold(jni: Jni, array: jobject) -> Result<Self::Held> {
        // SAFETY: the caller's promise.
        let words = unsafe { words(jni, array) }?;
        let mut held = Vec::with_capacity(words.len() / 7);
        for ([_, handle, ..], _) in runs(&words) {
            held.push(handle::hold(*handle, "array")?);
        }
        Ok((words, held))
    }

    fn lend((words, held): &Self::Held) -> Result<ViewList<'_>> {
        let mut list = Vec::with_capacity(held.len());
        for ((header, offsets), held) in runs(words).zip(held) {
            let [.., rows, down, columns, across] = header.map(|word| word as i64);
            list.push(Run::new(held.buffer()?, offsets, (count(rows)?, down), (count(columns)?, across))?);
        }
        Ok(ViewList(list))
    }
}
