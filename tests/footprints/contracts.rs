//! Contracts, as `check_launch` checks them and holds them against the kernel.

use kernel_args::*;

use crate::{assert_refused, image};

#[test]
fn a_length_that_the_kernel_must_pass_is_refuted_however_long_the_buffer_is() {
    #[derive(KernelArgs)]
    struct TwoRows {
        rows: i32,
        columns: i32,
        a: Scratch<f32>,
        #[kernel_args(len = rows)]
        sums: Scratch<f32>,
    }
    let launch = |rows: usize, len| {
        let (a, sums) = (Scratch::new(9999), Scratch::new(len));
        let args = TwoRows { rows: rows as i32, columns: 8, a, sums };
        image().check_launch("two_rows", Launch::new([rows.div_ceil(2)], [8]), args)
    };
    launch(4, 4).unwrap();
    assert_refused(launch(4, 3), ErrorKind::Contract, "but `len = rows` requires at least 4");
    let expected = "field `sums`: the contract is wrong: `len = rows` is 3, but thread 7 of block 1 \
                    would write element 3";
    assert_refused(launch(3, 100), ErrorKind::Contract, expected);
}

#[test]
fn a_term_can_use_the_geometry_and_the_length_of_another_field() {
    #[derive(KernelArgs)]
    #[kernel_args(requires = x.len() == grid[0] * block[0])]
    struct Optional<'a> {
        #[kernel_args(len = block[0])]
        bias: Option<In<'a, f32>>,
        x: In<'a, f32>,
        #[kernel_args(len = x.len().max(bias.len()))]
        y: Scratch<f32>,
    }
    let launch = |bias: Option<usize>, x: usize, y| {
        let values = [0f32; 99];
        let bias = bias.map(|len| values[..len].into());
        let args = Optional { bias, x: values[..x].into(), y: Scratch::new(y) };
        image().check_launch("optional", Launch::new([2], [32]), args)
    };
    launch(None, 64, 64).unwrap();
    for (outcome, ending) in [
        (launch(Some(31), 64, 64), "`len = block[0]` requires at least 32"),
        (launch(None, 65, 65), "does not hold: it compares 65 with 64"),
        (launch(Some(70), 64, 64), "`len = x.len().max(bias.len())` requires at least 70"),
    ] {
        assert_refused(outcome, ErrorKind::Contract, ending);
    }
}
