//! The parameters of memset and memcpy nodes, of which the fake driver takes the 1-D forms.

use crate::state::{Driver, INVALID_VALUE, Status};
use crate::work::{Direction, Work};

/// `CUDA_MEMSET_NODE_PARAMS`.
#[repr(C)]
pub struct Memset {
    address: usize,
    pitch: usize,
    value: u32,
    element_size: u32,
    width: usize,
    height: usize,
}

impl Memset {
    pub fn new(address: usize, value: u8, width: usize) -> Self {
        Self { address, pitch: 0, value: value.into(), element_size: 1, width, height: 1 }
    }

    pub fn work(&self, driver: &Driver) -> Status<Work> {
        assert_eq!((self.element_size, self.height), (1, 1), "not one row of bytes");
        if self.width == 0 {
            return Err(INVALID_VALUE);
        }
        let work = Work::Fill { to: self.address, value: self.value as u8, bytes: self.width };
        driver.check_ranges(&work);
        Ok(work)
    }
}

/// `CUDA_MEMCPY3D`.
#[repr(C)]
pub struct Memcpy {
    from: Side,
    to: Side,
    width: usize,
    height: usize,
    depth: usize,
}

#[derive(Default)]
#[repr(C)]
struct Side {
    x: usize,
    y_z_and_level: [usize; 3],
    memory_type: u32,
    host: usize,
    device: usize,
    array_and_reserved: [usize; 2],
    pitch: usize,
    height: usize,
}

// `CUmemorytype`.
const HOST: u32 = 1;
const DEVICE: u32 = 2;

impl Side {
    fn address(&self) -> usize {
        assert_eq!((self.y_z_and_level, self.array_and_reserved), ([0; 3], [0; 2]), "not 1-D");
        self.x + if self.memory_type == HOST { self.host } else { self.device }
    }
}

impl Memcpy {
    pub fn new(to: usize, from: usize, width: usize, direction: Direction) -> Self {
        let side = |address, is_host| match is_host {
            true => Side { memory_type: HOST, host: address, ..Side::default() },
            false => Side { memory_type: DEVICE, device: address, ..Side::default() },
        };
        let (from, to) =
            (side(from, direction == Direction::Up), side(to, direction == Direction::Down));
        Self { from, to, width, height: 1, depth: 1 }
    }

    pub fn work(&self, driver: &Driver) -> Status<Work> {
        assert_eq!((self.height, self.depth), (1, 1), "not one row of bytes");
        let direction = match (self.width, self.from.memory_type, self.to.memory_type) {
            (1.., HOST, DEVICE) => Direction::Up,
            (1.., DEVICE, HOST) => Direction::Down,
            (1.., DEVICE, DEVICE) => Direction::Within,
            _ => return Err(INVALID_VALUE),
        };
        let (to, from) = (self.to.address(), self.from.address());
        let work = Work::Copy { to, from, bytes: self.width, direction };
        driver.check_ranges(&work);
        Ok(work)
    }
}
