//! What a builder takes.

use cudarc::driver::{CudaSlice, CudaView, CudaViewMut, DeviceRepr, PushKernelArg};

use super::arg_type::{ArgType, buffer, declared};
use super::launch_builder::LaunchBuilder;
use crate::call::args::{CudarcSlice, Direction, Source};
use crate::memory::{Elements, Region};
use crate::{
    DeviceBuffer, DeviceView, DeviceViewMut, Element, In, InOut, Out, Result, Scratch, TensorMap,
};

/// What [`LaunchBuilder::arg`] takes.
///
/// cudarc could make its slices `DeviceRepr` one day, so no other crate may implement
/// `PushKernelArg` both for `&T` and for `&CudaSlice<T>`. `Marker` keeps the two apart here.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be passed to a kernel",
    note = "pass a reference to a `DeviceRepr` value or to device memory, or a pointer argument"
)]
pub trait Argument<'a, Marker> {
    fn push<'b>(self, builder: &'b mut LaunchBuilder<'a>) -> &'b mut LaunchBuilder<'a>;
}

#[derive(Debug)]
pub enum ByTrait {}

#[derive(Debug)]
pub enum SharedSlice {}

#[derive(Debug)]
pub enum Sliced {}

impl<'a, A> Argument<'a, ByTrait> for A
where
    LaunchBuilder<'a>: PushKernelArg<A>,
{
    #[inline]
    fn push<'b>(self, builder: &'b mut LaunchBuilder<'a>) -> &'b mut LaunchBuilder<'a> {
        PushKernelArg::arg(builder, self)
    }
}

impl<'a, 's: 'a, T> Argument<'a, SharedSlice> for &'s CudaSlice<T> {
    #[inline]
    fn push<'b>(self, builder: &'b mut LaunchBuilder<'a>) -> &'b mut LaunchBuilder<'a> {
        builder
            .push_shared_slice::<T>(buffer::<CudaSlice<T>, T>, CudarcSlice::shared(&self.as_view()))
    }
}

impl<'a, 's: 'a, T> Argument<'a, SharedSlice> for &'s CudaView<'_, T> {
    #[inline]
    fn push<'b>(self, builder: &'b mut LaunchBuilder<'a>) -> &'b mut LaunchBuilder<'a> {
        builder.push_shared_slice::<T>(buffer::<CudaView<'_, T>, T>, CudarcSlice::shared(self))
    }
}

impl<'a, 's: 'a, T> Argument<'a, Sliced> for &'s Result<DeviceView<'_, T>> {
    #[inline]
    fn push<'b>(self, builder: &'b mut LaunchBuilder<'a>) -> &'b mut LaunchBuilder<'a> {
        match self {
            Ok(view) => builder.arg(view),
            Err(error) => builder.push_failure(error),
        }
    }
}

impl<'a> LaunchBuilder<'a> {
    /// Adds the next argument.
    ///
    /// | argument | parameter |
    /// |---|---|
    /// | `&value` of any `DeviceRepr` type | that value; a 64-bit integer may also be a pointer |
    /// | `&mut` of a `CudaSlice`, a [`DeviceBuffer`](crate::DeviceBuffer) or a view | a pointer that is read and written |
    /// | `&` of the same | a pointer, which counts as written unless it is `const`, or the kernel's PTX only reads it |
    /// | `&buffer.slice(range)`, with no `?` | as for the view; if the range is out of bounds, the launch returns that error |
    /// | [`In`](crate::In), [`Out`](crate::Out), [`InOut`](crate::InOut), [`Scratch`](crate::Scratch), an `Option` of one or a reference to one, [`TensorMap`](crate::TensorMap) | as in a struct |
    ///
    /// This is cudarc's [`PushKernelArg`](cudarc::driver::PushKernelArg), which you can implement
    /// for types of your own, and also `&CudaSlice` and `&CudaView`, for which only cudarc can
    /// implement that trait. `Marker` is always inferred.
    #[inline]
    pub fn arg<Marker>(&mut self, argument: impl Argument<'a, Marker>) -> &mut Self {
        argument.push(self)
    }

    #[inline]
    fn push_shared_slice<T>(&mut self, ty: ArgType, slice: CudarcSlice<'a>) -> &mut Self {
        let direction = self.direction_of_next();
        let slice = match slice {
            CudarcSlice::Shared(view) if direction.writes() => {
                self.writes_shared_slice = true;
                match self.view_layout() {
                    Some(layout) => CudarcSlice::Exclusive(layout.for_writing(view)),
                    // The launch fails if it has to order this as a write.
                    None => CudarcSlice::Shared(view),
                }
            }
            other => other,
        };
        self.push_source(
            ty,
            Source::cudarc(slice, direction).of_any::<T>(size_of::<T>() >= 8, || None),
        )
    }

    #[inline]
    fn push_exclusive_slice<T>(&mut self, ty: ArgType, view: CudaViewMut<'a, T>) -> &mut Self {
        self.push_source(
            ty,
            Source::cudarc(CudarcSlice::exclusive(view), Direction::InOut)
                .of_any::<T>(size_of::<T>() >= 8, || None),
        )
    }

    #[inline]
    fn push_shared_region<T>(&mut self, of: &Elements, region: Region<'a>) -> &mut Self {
        let direction = self.direction_of_next();
        // Another argument may borrow the same memory.
        let unsplit = region.unsplit && !direction.writes();
        let source = Source::ours(Region { unsplit, ..region }, direction);
        self.push_source(of.param, source.of_any::<T>(of.may_hold_addresses, || of.number))
    }

    #[inline]
    fn push_exclusive_region<T>(&mut self, of: &Elements, region: Region<'a>) -> &mut Self {
        let source = Source::ours(region, Direction::InOut);
        self.push_source(of.param, source.of_any::<T>(of.may_hold_addresses, || of.number))
    }
}

macro_rules! push {
    ($([$($generics:tt)*] |$builder:ident, $argument:tt: $ty:ty| $push:expr;)*) => {$(
        // SAFETY: the argument is copied or borrowed for `'a`, and the launch checks its type.
        unsafe impl<'a, 's: 'a, $($generics)*> PushKernelArg<$ty> for LaunchBuilder<'a> {
            #[inline]
            fn arg(&mut self, $argument: $ty) -> &mut Self {
                let $builder = self;
                $push
            }
        }
    )*};
}

push! {
    [T: DeviceRepr] |to, value: &'s T| to.push_value(value);
    [T] |to, slice: &'s mut CudaSlice<T>|
        to.push_exclusive_slice(buffer::<CudaSlice<T>, T>, slice.as_view_mut());
    [T] |to, view: &'s mut CudaViewMut<'_, T>|
        to.push_exclusive_slice(buffer::<CudaViewMut<'_, T>, T>, view.slice_mut(..));
    [] |to, map: TensorMap<'s>| to.push_map(declared::<TensorMap<'_>>, map.0);
    [] |to, texture: crate::Texture<'s>| to.push_map(declared::<crate::Texture<'_>>, texture.0);
}

macro_rules! buffers {
    ($($ty:ty),*) => {$(push! {
        [T] |to, memory: &'s $ty| to.push_shared_region::<T>(memory.elements(), memory.region());
    })*};
}

buffers!(DeviceBuffer<T>, DeviceView<'_, T>, DeviceViewMut<'_, T>);

push! {
    [T] |to, memory: &'s mut DeviceBuffer<T>|
        to.push_exclusive_region::<T>(memory.elements(), memory.region());
    [T] |to, memory: &'s mut DeviceViewMut<'_, T>|
        to.push_exclusive_region::<T>(memory.elements(), memory.region());
}

macro_rules! pointers {
    ($([$($lifetime:tt)*] $ty:ty, $borrowed:ty;)*) => {$(
        // SAFETY: what the pointer borrows outlives `'a`, and the launch checks its type.
        unsafe impl<'a, $($lifetime)* T: Element> PushKernelArg<Option<$ty>> for LaunchBuilder<'a> {
            /// `None` is a null pointer.
            #[inline]
            fn arg(&mut self, pointer: Option<$ty>) -> &mut Self {
                let Some(pointer) = pointer else {
                    self.push_type(declared::<$ty>);
                    return self;
                };
                self.push_source(declared::<$ty>, pointer.0)
            }
        }

        // SAFETY: as above.
        unsafe impl<'a, $($lifetime)* T: Element> PushKernelArg<$ty> for LaunchBuilder<'a> {
            #[inline]
            fn arg(&mut self, pointer: $ty) -> &mut Self {
                self.push_source(declared::<$ty>, pointer.0)
            }
        }

        push! {
            [T: Element] |to, pointer: $borrowed| to.push_source(declared::<$ty>, pointer.0.clone());
        }
    )*};
}

pointers! {
    ['s: 'a,] In<'s, T>, &'s In<'_, T>;
    ['s: 'a,] Out<'s, T>, &'s mut Out<'_, T>;
    ['s: 'a,] InOut<'s, T>, &'s mut InOut<'_, T>;
    [] Scratch<T>, &'s Scratch<T>;
}
