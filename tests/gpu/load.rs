//! Eight threads on eight streams, against a model on the CPU.

use std::sync::{Barrier, Mutex, RwLock};
use std::thread;

use crate::*;

const THREADS: usize = 8;

/// A buffer, and what it should hold.
struct Modelled(DeviceBuffer<u32>, Vec<u32>);

/// Buffers that all threads share.
struct Shared {
    n: usize,
    /// Read by many at once, and now and then written.
    source: RwLock<Modelled>,
    targets: [Mutex<Modelled>; 6],
}

impl Shared {
    fn new(rig: &Rig, n: usize) -> Self {
        let modelled =
            |seed| Modelled(rig.upload(&rig.stream, &words(n, seed)).unwrap(), words(n, seed));
        Self {
            n,
            source: RwLock::new(modelled(9)),
            targets: std::array::from_fn(|i| Mutex::new(modelled(i as u32))),
        }
    }

    /// Does one random thing, and returns how many launches that took.
    fn step(
        &self,
        rig: &Rig,
        on: &Stream,
        sequence: &mut Sequence,
        random: &mut fastrand::Rng,
    ) -> usize {
        let (n, k) = (self.n, random.u32(..));
        let Modelled(y, model) =
            &mut *self.targets[random.usize(..self.targets.len())].lock().unwrap();
        match random.u32(..100) {
            0..35 => {
                let Modelled(x, x_model) = &*self.source.read().unwrap();
                rig.mix(on, n, k, x, y).unwrap();
                Mix::model(k, x_model, model);
            }
            35..55 => {
                let x = words(n, k % 20);
                rig.mix(on, n, k, &x, y).unwrap();
                Mix::model(k, &x, model);
            }
            55..65 => {
                rig.add(on, n, k, y).unwrap();
                model.iter_mut().for_each(|word| *word = word.wrapping_add(k));
            }
            65..72 => {
                let Modelled(x, x_model) = &mut *self.source.write().unwrap();
                rig.mix(on, n, k, &*y, x).unwrap();
                Mix::model(k, model, x_model);
            }
            72..80 => {
                let mut replacement = rig.zeros(on, n).unwrap();
                rig.copy(on, n, &*y, &mut replacement).unwrap();
                *y = replacement;
            }
            80..85 => {
                let x = rig.host_allocator().copy_of(&words(n, k)).unwrap();
                rig.mix(on, n, k, &x, y).unwrap();
                Mix::model(k, &x, model);
            }
            85..94 => {
                let x = words(n, k);
                sequence
                    .scope(|_| (0..4).try_for_each(|k| rig.mix(on, n, k, &x, &mut *y)))
                    .unwrap();
                (0..4).for_each(|k| Mix::model(k, &x, model));
                return 4;
            }
            check => {
                let mut seen = vec![0; n];
                let args = Transfer::new(n, &*y, &mut seen);
                match check % 2 {
                    0 => unsafe { rig.copy.launch(on, Launch::linear(n), args) },
                    _ => unsafe { rig.copy.launch_async(on, Launch::linear(n), args) }
                        .and_then(Pending::wait),
                }
                .unwrap();
                assert_same(&seen, model);
            }
        }
        1
    }

    fn verify(&self, rig: &Rig) {
        let verify = |Modelled(buffer, model): &Modelled| {
            assert_same(&buffer.to_vec(&rig.stream).unwrap(), model)
        };
        self.targets.iter().for_each(|target| verify(&target.lock().unwrap()));
        verify(&self.source.read().unwrap());
    }

    /// Two of the streams are default ones.
    fn hammer(&self, rig: &Rig, streams: &[Stream], seed: usize, launches: usize) {
        let start = Barrier::new(THREADS);
        thread::scope(|scope| {
            for (index, stream) in streams.iter().enumerate() {
                let start = &start;
                scope.spawn(move || {
                    let mut random = fastrand::Rng::with_seed((seed * THREADS + index) as u64);
                    let (mut sequence, mut done) = (Sequence::new(rig, stream), 0);
                    start.wait();
                    while done < launches / THREADS {
                        done += self.step(rig, stream, &mut sequence, &mut random);
                    }
                });
            }
        });
        self.verify(rig);
    }
}

fn streams(rig: &Rig) -> Vec<Stream> {
    // The race check takes a stream to know nothing of the waits from before it was made, and each
    // thread makes its own.
    let own = if checks_races() { rig.new_stream() } else { rig.context().per_thread_stream() };
    let defaults = [rig.context().default_stream(), own];
    (2..THREADS).map(|_| rig.new_stream()).chain(defaults).collect()
}

#[test]
#[ignore = "needs a GPU"]
fn a_random_mix_of_operations_agrees_with_the_model() {
    in_both_modes(|rig| {
        for (n, launches) in [(100, 4000), (400_000, 400)] {
            let streams = streams(rig);
            Shared::new(rig, n).hammer(rig, &streams, n, launches);
        }
    });
}

fn resident_bytes() -> usize {
    let pages = std::fs::read_to_string("/proc/self/statm").unwrap();
    pages.split(' ').nth(1).unwrap().parse::<usize>().unwrap() * 4096
}

#[test]
#[ignore = "needs a GPU"]
fn a_soak_of_a_million_launches_ends_right_and_level() {
    let rig = Rig::new();
    let (streams, shared) = (streams(&rig), Shared::new(&rig, 200));
    // Both are far slower, and the sanitizer keeps memory of its own.
    let launches = if under_sanitizer() || under_guard() { 3000 } else { 100_000 };
    let levels: Vec<_> = (0..10)
        .map(|round| {
            shared.hammer(&rig, &streams, round, launches);
            release_dropped();
            (rig.stats(), resident_bytes())
        })
        .collect();
    eprintln!("{levels:?}");
    // Each round's thread brings a per-thread stream of its own, whose arena stays until evicted.
    let ((warm, warm_resident), (last, resident)) = (levels[2], levels[9]);
    assert!(
        last.device_used <= warm.device_used + 8 * MIB
            && last.device_reserved <= warm.device_reserved + 32 * MIB
    );
    assert!(
        last.staging_pinned <= warm.staging_pinned + 8 * MIB && rig.host_allocator().used() == 0
    );
    assert!(under_sanitizer() || resident <= warm_resident + 24 * MIB);
}
