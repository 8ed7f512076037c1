//! Runs a kernel of `ragged.cu` that launches other kernels, and verifies the result.

use kernel_args::{Launch, Runtime};

mod ragged {
    include!(concat!(env!("OUT_DIR"), "/ragged.rs"));
}
use ragged::{FillRows, Kernels};

/// Where each row starts, and where the last one ends.
const STARTS: [i32; 5] = [0, 1, 65, 365, 500];
const ROWS: usize = STARTS.len() - 1;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let runtime = Runtime::new(0)?;
    let stream = runtime.context().new_stream()?;
    let kernels = Kernels::load(&runtime)?;

    let starts = runtime.upload(&stream, &STARTS)?;
    let (mut values, mut status) = (vec![-1; STARTS[ROWS] as usize], vec![-1; ROWS]);
    let args = FillRows {
        values: (&mut values).into(),
        starts: (&starts).into(),
        rows: ROWS as i32,
        status: (&mut status).into(),
    };
    // SAFETY: Every row lies inside `values`, and `status` has an item for each. A kernel ends only
    // after those that it has launched, so they too are done with the buffers when it is.
    unsafe { kernels.fill_rows.launch(&stream, Launch::linear(ROWS), args) }?;

    assert_eq!(status, [0; ROWS], "the CUDA status of each launch from the device");
    for (row, ends) in (0..).zip(STARTS.windows(2)) {
        let expected: Vec<i32> = (0..ends[1] - ends[0]).map(|i| 1000 * row + i).collect();
        assert_eq!(values[ends[0] as usize..ends[1] as usize], expected, "row {row}");
    }
    println!("all {ROWS} rows were filled by kernels that a kernel launched");
    Ok(())
}
