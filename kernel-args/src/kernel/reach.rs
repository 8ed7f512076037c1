//! Where a kernel's plain values may hold addresses, by which it reaches memory unseen.

use std::sync::OnceLock;

use crate::__private::{Kind, Parts, Type};
use crate::Param;
use crate::image::Slot;
use crate::ptx::{Effects, Follows};

/// Eight bytes of the parameters that may be an address.
#[derive(Clone, Copy)]
pub(crate) struct Suspect {
    pub offset: usize,
    /// Any value but 0 is one. Otherwise only the driver can tell.
    pub is_certain: bool,
}

/// A parameter, with what is known of its type.
#[derive(Clone, Copy)]
pub(crate) struct Typed {
    offset: usize,
    ty: Type,
}

impl Typed {
    pub fn field((param, &offset): (&Param, &usize)) -> Self {
        Self { offset, ty: type_of(param) }
    }

    pub fn slot(slot: &Slot) -> Self {
        Self { offset: slot.offset(), ty: slot.best_type() }
    }

    pub fn suspects(self, found: &mut impl FnMut(Suspect)) {
        let Self { offset, ty } = self;
        match (ty.kind, ty.parts) {
            (Kind::Pointer { .. }, _) => found(Suspect { offset, is_certain: true }),
            _ if !ty.may_hold_address() => {}
            (_, Parts::Members(_, members)) => members.iter().for_each(|member| {
                Self { offset: offset + member.offset(), ty: type_of(member) }.suspects(found)
            }),
            (_, Parts::Items(&item)) => (offset..offset + ty.size)
                .step_by(item.size)
                .for_each(|offset| Self { offset, ty: item }.suspects(found)),
            _ => (offset..=offset + ty.size - 8)
                .step_by(8)
                .for_each(|offset| found(Suspect { offset, is_certain: false })),
        }
    }
}

/// The bare handle of a texture or a surface leads to memory as a pointer does.
fn type_of(param: &Param) -> Type {
    let is_handle =
        ["TextureObject", "SurfaceObject"].iter().any(|it| param.type_name().ends_with(it));
    if is_handle { Type::plain::<u64>(Kind::ANY_POINTER) } else { *param.__type() }
}

#[derive(Default)]
pub(crate) struct Reach {
    /// Without its image, cudarc may reach the variables of its module.
    pub has_image: bool,
    params: Vec<Typed>,
    words: OnceLock<Words>,
}

#[derive(Default)]
pub(crate) struct Words {
    pub suspects: Vec<Suspect>,
    /// The offsets of the pointers whose memory holds addresses that the kernel follows.
    pub lists: Vec<usize>,
    /// It may follow other addresses too, for all that its PTX tells.
    pub follows_anything: bool,
}

impl Reach {
    pub fn new(has_image: bool, params: impl Iterator<Item = Typed>) -> Self {
        Self { has_image, params: params.collect(), words: OnceLock::new() }
    }

    /// By the kernel's `effects` where it has PTX, and else by its types.
    #[inline]
    pub(super) fn words<'e>(&self, effects: impl FnOnce() -> Option<&'e Effects>) -> &Words {
        self.words.get_or_init(|| {
            let effects = effects();
            let follows_anything = effects.is_none_or(|it| it.follows == Follows::Anything);
            let mut words = Words { follows_anything, ..Words::default() };
            for (index, param) in self.params.iter().enumerate() {
                let Some(effects) = effects else {
                    param.suspects(&mut |it| words.suspects.push(it));
                    continue;
                };
                for at in (0..param.ty.size / 8).map(|word| 8 * word) {
                    let (word, offset) = (effects.word(index, at), param.offset + at);
                    words
                        .suspects
                        .extend(word.is_address.then_some(Suspect { offset, is_certain: true }));
                    words.lists.extend(word.listed.any().then_some(offset));
                }
            }
            words
        })
    }
}
