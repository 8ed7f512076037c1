//! The `T**` parameter.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use super::pointer::{In, InOut, Out};
use super::source::{Direction, Place, Source};
use crate::__private::{Constness, Found, Kind, Type};
use crate::{DeviceAddr, Element, KernelParam};

/// A `T**` parameter: a table of pointers to device buffers, which are kept alive and ordered like
/// any other argument. `P` is [`In`], [`Out`] or [`InOut`].
///
/// ```no_run
/// # use kernel_args::{DeviceAddr, DeviceBuffer, In, PointerList};
/// # fn f(buffers: &[DeviceBuffer<f32>]) {
/// let rows: PointerList<In<f32>> = buffers.iter().map(In::from).collect();
/// // What generated bindings have for a `const float* const*`.
/// let field: In<DeviceAddr<f32>> = (&rows).into();
/// # }
/// ```
///
/// It is a field by itself, or lends itself to a field that points to [`DeviceAddr`]s. The kernel
/// must not write to the table, whatever that field's type. A launch refuses a member on the host.
pub struct PointerList<P> {
    /// It refers to `sources`, and their first to `_addresses`. Neither moves or changes.
    list: Source<'static>,
    sources: Arc<[Source<'static>]>,
    _addresses: Arc<[u64]>,
    _members: PhantomData<P>,
}

impl<P> PointerList<P> {
    fn new(members: Vec<Source<'static>>) -> Self {
        let address = |member: &Source<'_>| member.device_address().unwrap_or(0);
        let addresses: Arc<[u64]> = members.iter().map(address).collect();
        let table = Source::host::<u64>(&raw const *addresses, Direction::In);
        let sources: Arc<[_]> = [table.clone()].into_iter().chain(members).collect();
        // SAFETY: the result is used only while `self` is borrowed, which keeps `sources`.
        let list = unsafe { Source { place: Place::List(&sources), ..table }.erase() };
        Self { list, sources, _addresses: addresses, _members: PhantomData }
    }

    /// The number of pointers.
    pub fn len(&self) -> usize {
        self.sources.len() - 1
    }

    /// Whether there are no pointers.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

macro_rules! lists {
    ($($name:ident: $($exclusive:ident)?;)*) => {$(
        impl<'a, T: Element> FromIterator<$name<'a, T>> for PointerList<$name<'a, T>> {
            fn from_iter<I: IntoIterator<Item = $name<'a, T>>>(members: I) -> Self {
                Self::new(members.into_iter().map(|member| member.0).collect())
            }
        }

        impl<'a, T: Element> From<&'a $($exclusive)? PointerList<$name<'_, T>>> for In<'a, DeviceAddr<T>> {
            fn from(list: &'a $($exclusive)? PointerList<$name<'_, T>>) -> Self {
                Self(list.list.clone(), PhantomData)
            }
        }

        impl<'a, T: Element> From<&'a $($exclusive)? PointerList<$name<'_, T>>> for InOut<'a, DeviceAddr<T>> {
            fn from(list: &'a $($exclusive)? PointerList<$name<'_, T>>) -> Self {
                Self(list.list.clone(), PhantomData)
            }
        }

        // SAFETY: it is one pointer, and reports only its own source.
        #[diagnostic::do_not_recommend]
        unsafe impl<T: Element> KernelParam for PointerList<$name<'_, T>> {
            const __KIND: Kind =
                Kind::Pointer { constness: Constness::Either, pointee: &$name::<T>::__KIND };
            const __TYPE: Type = Type { pointers: 1, ..Type::plain::<u64>(Self::__KIND) };

            #[inline]
            fn __write(&self, _: &mut [u8]) {}

            #[inline]
            fn __pointers<'s>(&'s mut self, at: usize, found: &mut Found<'_, 's>) {
                found(at, &mut self.list);
            }
        }
    )*};
}

lists!(In: ; Out: mut; InOut: mut;);

impl<P> fmt::Debug for PointerList<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PointerList").field("len", &self.len()).finish()
    }
}
