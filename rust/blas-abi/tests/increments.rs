//! The increments of level 1 that the reference testers leave out.

mod common;

use common::*;

/// Long enough that threads would share it out.
const LONG: i32 = 200_000;

#[test]
fn an_input_with_no_increment_repeats_its_element() {
    let mut y = [0.0; 4];
    // SAFETY: every vector fits its array.
    unsafe {
        cblas_dcopy(3, &2.0, 0, y.as_mut_ptr(), 1);
        cblas_daxpy(2, 3.0, &1.0, 0, y.as_mut_ptr(), -2);
        assert_eq!(y, [5.0, 2.0, 5.0, 0.0]);
        assert_eq!(cblas_ddot(3, y.as_ptr(), 1, &2.0, 0), 24.0);
        assert_eq!(cblas_dsdot(LONG, &3.0, 0, &2.0, 0), 6.0 * f64::from(LONG));
        assert_eq!(cblas_dnrm2(4, &3.0, 0), 6.0);
    }
}

#[test]
fn an_output_with_no_increment_takes_each_step_in_turn() {
    let (mut x, mut y): (Vec<_>, _) = ((1..=LONG).map(f64::from).collect(), 0.0);
    // SAFETY: every vector fits its array.
    unsafe {
        cblas_daxpy(LONG, 2.0, x.as_ptr(), 1, &mut y, 0);
        assert_eq!(y, f64::from(LONG) * f64::from(LONG + 1));
        cblas_dcopy(3, x.as_ptr(), 2, &mut y, 0);
        assert_eq!(y, 5.0);
        cblas_dcopy(LONG, x.as_ptr(), -1, &mut y, 0);
        assert_eq!(y, 1.0);
        cblas_dswap(LONG, x.as_mut_ptr(), 1, &mut y, 0);
    }
    assert_eq!(y, f64::from(LONG));
    assert!(x[1..].iter().copied().eq((1..LONG).map(f64::from)));
}

#[test]
fn scal_asum_and_iamax_take_a_vector_that_does_not_run_forwards_as_empty() {
    let mut x = [1.0, -3.0, 2.0];
    for increment in [0, -1] {
        // SAFETY: the vector fits its array.
        unsafe {
            cblas_dscal(3, 2.0, x.as_mut_ptr(), increment);
            assert_eq!(cblas_dasum(3, x.as_ptr(), increment), 0.0);
            assert_eq!((idamax_(&3, x.as_ptr(), &increment), cblas_idamax(3, x.as_ptr(), increment)), (0, 0));
        }
    }
    assert_eq!(x, [1.0, -3.0, 2.0]);
}
