//! Names the types that parameters lead to, in C++ that is valid at the end of the source.
//!
//! The forecast and the reading of the answers both go this way, so they word each question alike.

use std::collections::VecDeque;

/// A member of a struct, or of one of its bases.
pub(super) struct Member<T> {
    pub name: String,
    pub is_inherited: bool,
    /// What it holds or points to, under any arrays and pointers.
    pub target: T,
}

/// A parameter or a variable.
pub(super) struct Root<'s, T> {
    /// Its type in C++.
    pub spelling: &'s str,
    /// Whether it is a parameter that is itself a struct or a union, which `spelling` then names.
    pub is_struct: bool,
    pub target: T,
}

/// Visits the target of each root, and of each member that `visit` returns. It goes breadth first,
/// so each type is first met by its shortest name. `visit` gets that name, or `None` if C++ has no
/// way to say it.
pub(super) fn walk<'s, T>(
    roots: impl IntoIterator<Item = Root<'s, T>>,
    mut visit: impl FnMut(Option<&str>, T) -> Vec<Member<T>>,
) {
    let value = |ty: &str| format!("ka_target< {ty} >()");
    let roots = roots.into_iter().map(|Root { spelling, is_struct, target }| {
        (is_nameable(spelling).then(|| value(spelling)), is_struct.then_some(spelling), target)
    });
    let mut open: VecDeque<_> = roots.collect();
    while let Some((owner, spelling, target)) = open.pop_front() {
        let name = owner.as_ref().map(|owner| match spelling {
            Some(spelling) => spelling.to_owned(),
            None => format!("decltype({owner})"),
        });
        let members = visit(name.as_deref(), target);
        // A member of a base can be hidden by another of the same name, or be ambiguous.
        let is_reachable = |member: &Member<T>| {
            !member.is_inherited || members.iter().filter(|m| m.name == member.name).count() == 1
        };
        let names = members.iter().map(|member| {
            let owner = owner.as_ref().filter(|_| is_reachable(member))?;
            Some(value(&format!("decltype({owner}.{})", member.name)))
        });
        let names: Vec<_> = names.collect();
        open.extend(
            names.into_iter().zip(members).map(|(name, member)| (name, None, member.target)),
        );
    }
}

/// The host stubs spell a lambda as the wrapper that stands for it on the host.
pub(super) fn is_nameable(spelling: &str) -> bool {
    !spelling.contains("__nv_dl_wrapper_t") && !spelling.contains("__nv_hdl_wrapper_t")
}
