//! Interleaved timing.

use std::time::{Duration, Instant};

use crate::Result;

/// Medians in nanoseconds.
pub struct Times {
    pub ours: f64,
    pub cudarc: f64,
    pub floor: f64,
    /// cudarc with device buffers that are kept between calls, where the case allocates any.
    pub kept: Option<f64>,
}

impl Times {
    /// From the medians of ours, cudarc, the floor and perhaps `kept`, in that order.
    pub fn new(medians: &[f64]) -> Self {
        Self {
            ours: medians[0],
            cudarc: medians[1],
            floor: medians[2],
            kept: medians.get(3).copied(),
        }
    }
}

pub type Contender<'a> = &'a mut dyn FnMut() -> Result<()>;

pub struct Plan<'a> {
    /// Calls in one timed sample.
    pub batch: usize,
    /// Ends each sample inside the time.
    pub timed_end: &'a dyn Fn() -> Result<()>,
    /// Follows each sample outside the time.
    pub untimed_end: &'a dyn Fn() -> Result<()>,
}

impl Default for Plan<'_> {
    fn default() -> Self {
        Self { batch: 1, timed_end: &|| Ok(()), untimed_end: &|| Ok(()) }
    }
}

const WARM_UP_ROUNDS: usize = 2;
/// With 7, the ratios of cases with long samples differ by a fifth from one process to the next.
const LEAST_ROUNDS: usize = 31;
const DURATION: Duration = Duration::from_millis(500);

impl Plan<'_> {
    /// The median time of one call of each contender, and how often each was called. They take
    /// turns in shuffled order, so that none always follows the same other.
    pub fn race(&self, contenders: &mut [Contender<'_>]) -> Result<(Vec<f64>, usize)> {
        let (mut samples, mut order) =
            (vec![Vec::new(); contenders.len()], Vec::from_iter(0..contenders.len()));
        let (mut random, mut begun, mut rounds) = (fastrand::Rng::with_seed(0), Instant::now(), 0);
        while rounds < WARM_UP_ROUNDS + LEAST_ROUNDS || begun.elapsed() < DURATION {
            random.shuffle(&mut order);
            for &index in &order {
                let start = Instant::now();
                (0..self.batch).try_for_each(|_| contenders[index]())?;
                (self.timed_end)()?;
                samples[index].push(start.elapsed());
                (self.untimed_end)()?;
            }
            rounds += 1;
            if rounds == WARM_UP_ROUNDS {
                samples.iter_mut().for_each(Vec::clear);
                begun = Instant::now();
            }
        }
        let median = |mut samples: Vec<Duration>| {
            samples.sort();
            samples[samples.len() / 2].as_nanos() as f64 / self.batch as f64
        };
        Ok((samples.into_iter().map(median).collect(), rounds * self.batch))
    }
}

/// Fails unless every value is the expected one.
pub fn verify<T: PartialEq + std::fmt::Debug>(
    values: &[T],
    expected: impl Fn(usize) -> T,
) -> Result<()> {
    match values.iter().enumerate().find(|(index, value)| **value != expected(*index)) {
        Some((index, value)) => {
            Err(format!("result {index} is {value:?}, not {:?}", expected(index)).into())
        }
        None => Ok(()),
    }
}
