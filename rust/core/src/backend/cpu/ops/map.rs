//! Elementwise work.

use super::activation::{activated, gradient};
use super::{Place, Real, for_each, for_each_strip, larger, strips};
use crate::backend::{Activation, Formula, Task};

/// The draws are those of SplitMix64, as in `java.util.SplittableRandom`. This one is in [0, 1).
fn uniform<T: Real>(seed: u64, draw: u64) -> T {
    let z = seed.wrapping_add((draw + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let z = (z ^ z >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let z = (z ^ z >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    let bits = if size_of::<T>() == 4 { f32::MANTISSA_DIGITS } else { f64::MANTISSA_DIGITS };
    T::of(((z ^ z >> 31) >> (64 - bits)) as f64 / (1u64 << bits) as f64)
}

fn normal<T: Real>(seed: u64, draw: u64) -> T {
    let [radius, turn] = [0, 1].map(|half| uniform::<T>(seed, 2 * draw + half).into());
    T::of((-2.0 * (1.0 - radius).ln()).sqrt() * (std::f64::consts::TAU * turn).cos())
}

pub unsafe fn map<T: Real>(task: &Task, function: Formula, activation: Activation) {
    #[inline(always)]
    fn each<T: Real>(xs: &mut [T], ys: &[T], function: impl Fn(T, T, u64) -> T) {
        (0..).zip(xs.iter_mut().zip(ys)).for_each(|(index, (x, &y))| *x = function(*x, y, index));
    }
    for_each_strip(task.shape(), strips::<T, 2>, |[xs, ys], place| {
        // SAFETY: the caller's promise, and the strip is this thread's.
        let (xs, ys) = unsafe { (place.load(task.slots[1], xs), place.load(task.slots[2], ys)) };
        let draw = |index| place.row * task.draws[0] + (place.first + index) * task.draws[1];
        match function {
            Formula::Add => each(xs, ys, |x, y, _| x + y),
            Formula::Subtract => each(xs, ys, |x, y, _| x - y),
            Formula::Multiply => each(xs, ys, |x, y, _| x * y),
            Formula::Divide => each(xs, ys, |x, y, _| x / y),
            Formula::Maximum => each(xs, ys, |x, y, _| larger(x, y)),
            Formula::Minimum => each(xs, ys, |x, y, _| -larger(-x, -y)),
            Formula::Activate => each(xs, ys, |x, y, _| activated(activation, x + y)),
            Formula::Gradient => each(xs, ys, |x, y, _| gradient(activation, x, y)),
            Formula::Uniform => {
                each(xs, ys, |x, y, index| (y - x).mul_add(uniform(task.seed, draw(index)), x))
            }
            Formula::Normal => each(xs, ys, |x, y, index| y.mul_add(normal(task.seed, draw(index)), x)),
        }
        // SAFETY: as above.
        unsafe { place.store(task.slots[0], xs) };
    });
}

pub unsafe fn adam<T: Real>(task: &Task) {
    let ([weights, gradients, step, means, squares], [strip]) = (task.slots, &mut strips::<T, 1>());
    // SAFETY: the caller's promise.
    let step: f64 = unsafe { Place::one(0, 0).load(step, strip) }[0].into();
    let [of_mean, of_square] = [1, 2].map(|index| T::of(-(step * (-task.numbers[index]).ln_1p()).exp_m1()));
    let [rate, mean_gain, square_gain, epsilon, kept] = task.numbers.map(T::of);
    let (rate, unbias) = (rate / of_mean, of_square.sqrt().recip());
    // SAFETY: the caller's promise, and the strip is this thread's.
    for_each_strip(task.shape(), strips::<T, 4>, |[w, g, m, v], place| unsafe {
        let (w, g, m, v) =
            (place.load(weights, w), place.load(gradients, g), place.load(means, m), place.load(squares, v));
        for i in 0..place.count {
            m[i] = m[i] + mean_gain * (g[i] - m[i]);
            v[i] = v[i] + square_gain * (g[i] * g[i] - v[i]);
            w[i] = w[i] * kept - rate * m[i] / (v[i].sqrt() * unbias + epsilon);
        }
        [(weights, w), (means, m), (squares, v)]
            .into_iter()
            .for_each(|(slot, strip)| place.store(slot, strip));
    });
}

pub unsafe fn gather(task: &Task) {
    let [target, source, indices] =
        [0, 1, 2].map(|slot| task.slots[slot].grid().expect("a gather has all three"));
    // SAFETY: the caller's promise; the index is checked, and the row is this thread's.
    for_each(
        target.rows,
        target.columns,
        || (),
        |(), row| unsafe {
            let (place, index) =
                (Place { row, first: 0, count: target.columns as usize }, Place::one(row, 0).index(indices));
            if (index as u64) < source.rows {
                place.store_from(task.slots[0], Place::one(index as u64, 0).within(source));
            }
        },
    );
}
