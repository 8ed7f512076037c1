use std::fmt::Debug;
use std::hash::Hash;
use std::rc::Rc;

use cudarc::driver::{DeviceRepr, ValidAsZeroBits};
use kernel_args::types::{Dim3, Empty, Float4, Half2, Int3, Opaque, TextureObject};
use kernel_args::{DeviceAddr, Element};
use static_assertions::assert_impl_all;

assert_impl_all!(DeviceAddr<Rc<u8>>: Copy, Send, Sync, Eq, Hash, Debug, Default);
assert_impl_all!(DeviceAddr: Element, DeviceRepr, ValidAsZeroBits);
assert_impl_all!(Float4: Element, DeviceRepr, ValidAsZeroBits);
assert_impl_all!(Half2: Element, DeviceRepr, ValidAsZeroBits);
assert_impl_all!(TextureObject: Element, DeviceRepr, ValidAsZeroBits);
assert_impl_all!(Opaque<16, 8>: Element, DeviceRepr, ValidAsZeroBits);

#[test]
fn an_address_moves_by_the_device_size_of_its_pointee() {
    let start = DeviceAddr::<Float4>::new(0x1000);
    assert_eq!(start.offset(2).get(), 0x1020);
    assert_eq!(start.offset(-1).get(), 0xff0);
    assert_eq!(start.cast::<Empty>().offset(3).get(), 0x1003);
    assert_eq!(format!("{:?}", start.byte_offset(1)), "DeviceAddr(0x1001)");
}

#[test]
fn the_default_address_is_null() {
    assert_eq!(DeviceAddr::<u8>::default(), DeviceAddr::null());
    assert!(DeviceAddr::<u8>::null().is_null() && !DeviceAddr::<u8>::new(1).is_null());
}

#[test]
fn vectors_convert_to_and_from_arrays() {
    assert_eq!(Int3::from([1, 2, 3]), Int3 { x: 1, y: 2, z: 3 });
    assert_eq!(<[f32; 4]>::from(Float4::new(1.0, 2.0, 3.0, 4.0)), [1.0, 2.0, 3.0, 4.0]);
}

#[test]
fn the_default_dim3_is_one_by_one_by_one() {
    assert_eq!(Dim3::default(), Dim3::new(1, 1, 1));
}
