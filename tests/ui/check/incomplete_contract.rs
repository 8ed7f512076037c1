use kernel_args::{DeviceAddr, In, Kernel, KernelArgs, KernelStruct, TensorMap};

#[derive(KernelArgs)]
#[kernel_args(grid = [1])]
struct NoBlock;

#[derive(KernelArgs)]
#[kernel_args(threads = 1)]
struct NoLen<'a>(u8, #[kernel_args(align = 16)] In<'a, f32>);

#[derive(KernelStruct)]
struct Rows<'a>([Option<In<'a, f32>>; 2]);

#[derive(KernelArgs)]
#[kernel_args(threads = 1)]
struct NoLenInside<'a>(Rows<'a>);

#[derive(KernelArgs)]
#[kernel_args(threads = 1)]
struct Address(DeviceAddr<f32>);

#[derive(Clone, Copy, KernelStruct)]
#[repr(C)]
struct Node([DeviceAddr<Node>; 2]);

#[derive(KernelArgs)]
#[kernel_args(threads = 1)]
struct AddressesInside<'a>(#[kernel_args(len = 1)] In<'a, Node>);

#[derive(KernelArgs)]
#[kernel_args(threads = 1)]
struct Map<'a>(TensorMap<'a>);

fn kernel<A>() -> Kernel<A> {
    unimplemented!()
}

fn main() {
    unsafe {
        kernel::<NoBlock>().trust();
        kernel::<NoLen>().trust();
        kernel::<NoLenInside>().trust();
        kernel::<Address>().trust();
        kernel::<AddressesInside>().trust();
        kernel::<Map>().trust();
    }
}
