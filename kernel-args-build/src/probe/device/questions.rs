//! The C++ that makes nvcc describe a type in full.

use std::collections::HashSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use crate::nvcc::DEVICE;
use crate::spelling::tokens;

/// A slot holds the type by value, which completes it, at an offset that is its alignment.
/// Questions are explicit instantiations, since only those may name private members. nvcc's time
/// grows faster than the number of functions, so an answer is one, and an incomplete type gets
/// none. All names have a prefix, to stay clear of the source's. `ka_target<T>()` is what a `T`
/// holds or points to under any arrays and pointers, if that is a struct, a union or an enum.
///
/// The *form* of a type is 3 for a signed enum, 2 if `T{}` is trivial, 1 if that is another
/// constant, which the answer then holds as `ka_value`, and else 0.
const PRELUDE: &str = r"
template <class ka_T> struct ka_bare { typedef ka_T ka_type; };
template <class ka_T> struct ka_bare<ka_T &> : ka_bare<ka_T> {};
template <class ka_T> struct ka_bare<ka_T &&> : ka_bare<ka_T> {};
template <class ka_T> struct ka_bare<ka_T *__restrict> : ka_bare<ka_T *> {};
template <class ka_T> struct ka_bare<const ka_T> : ka_bare<ka_T> {};
template <class ka_T> struct ka_bare<volatile ka_T> : ka_bare<ka_T> {};
template <class ka_T> struct ka_bare<const volatile ka_T> : ka_bare<ka_T> {};
struct ka_none;
template <class ka_T, bool = __is_class(ka_T) || __is_union(ka_T) || __is_enum(ka_T)>
struct ka_if_defined { typedef ka_none ka_type; };
template <class ka_T> struct ka_if_defined<ka_T, true> { typedef ka_T ka_type; };
template <class ka_T> struct ka_inner : ka_if_defined<ka_T> {};
template <class ka_T> struct ka_peel : ka_inner<typename ka_bare<ka_T>::ka_type> {};
template <class ka_T> struct ka_inner<ka_T *> : ka_peel<ka_T> {};
template <class ka_T> struct ka_inner<ka_T[]> : ka_peel<ka_T> {};
template <class ka_T, decltype(sizeof 0) ka_N> struct ka_inner<ka_T[ka_N]> : ka_peel<ka_T> {};
template <class ka_T> __device__ typename ka_peel<ka_T>::ka_type &ka_target();
template <decltype(sizeof 0), bool> struct ka_unless { typedef void ka_type; };
template <decltype(sizeof 0) ka_N> struct ka_unless<ka_N, true> {};
template <class ka_T, bool = __is_enum(ka_T)> struct ka_signed { enum { ka_is = 0 }; };
template <class ka_T> struct ka_signed<ka_T, true> {
    typedef __underlying_type(ka_T) ka_U;
    enum { ka_is = (ka_U)-1 < (ka_U)0 };
};
template <class ka_T> struct ka_slot { char ka_tag; ka_T ka_held; };
template <class ka_T> constexpr int ka_one(const ka_T &) { return 1; }
template <class ka_T> constexpr int ka_make() { return ::ka_one(ka_T{}); }
template <class ka_T, class = void> struct ka_constant { enum { ka_is = 0 }; };
template <class ka_T>
struct ka_constant<ka_T, typename ka_unless<sizeof(ka_T{}) * ka_make<ka_T>(), false>::ka_type> {
    enum { ka_is = 1 };
};
template <class ka_T, bool = __is_trivially_constructible(ka_T)> struct ka_made : ka_constant<ka_T> {};
template <class ka_T> struct ka_made<ka_T, true> { enum { ka_is = 2 + ka_signed<ka_T>::ka_is }; };
template <class ka_T, class = void> struct ka_form { enum { ka_is = 0 }; };
template <class ka_T>
struct ka_form<ka_T, typename ka_unless<sizeof(ka_T), __is_abstract(ka_T)>::ka_type> : ka_made<ka_T> {};
template <long long ka_K, class ka_T, int = ka_form<ka_T>::ka_is, class = void> struct ka_ask {};
template <long long ka_K, class ka_T, int ka_F>
struct ka_ask<ka_K, ka_T, ka_F, typename ka_unless<sizeof(ka_T), __is_abstract(ka_T) || ka_F == 1>::ka_type> {
    static __device__ __used__ void ka_answer(ka_slot<ka_T> *ka_p) { ka_p->ka_tag = 0; }
};
template <long long ka_K, class ka_T> struct ka_ask<ka_K, ka_T, 1, void> {
    static __device__ __used__ const void *ka_answer(ka_slot<ka_T> *ka_p) {
        static const ka_T ka_value{};
        ka_p->ka_tag = 0;
        return __builtin_addressof(ka_value);
    }
};
";

/// The line number of the first question. No real file is this long, so nvcc's errors are
/// easy to attribute.
const FIRST_LINE: usize = 10_000_000;

#[derive(Default)]
pub(super) struct Questions {
    /// One for each question. That of a withdrawn question is empty.
    lines: Vec<String>,
    asked: HashSet<u64>,
}

impl Questions {
    pub fn source(&self) -> String {
        // It follows preprocessed text, so it cannot use CUDA's macros.
        let used = if cfg!(windows) { "" } else { "__attribute__((used))" };
        let prelude = PRELUDE.replace("__device__", DEVICE).replace("__used__", used);
        format!("{prelude}#line {FIRST_LINE}\n{}\n", self.lines.join("\n"))
    }

    /// Asks about each of these C++ types, and says whether any of them is new.
    pub fn ask(&mut self, types: Vec<String>) -> bool {
        let before = self.lines.len();
        for ty in types {
            let key = key(&ty);
            if self.asked.insert(key) {
                self.lines.push(format!("template struct ka_ask<{key}, ka_bare<{ty} >::ka_type>;"));
            }
        }
        self.lines.len() > before
    }

    /// Withdraws each question that nvcc's errors point at, and says whether there was one. A
    /// type that a function declares cannot be named, for example.
    pub fn withdraw_blamed(&mut self, errors: &str) -> bool {
        let blamed =
            tokens(errors).filter_map(|token| token.parse::<usize>().ok()?.checked_sub(FIRST_LINE));
        let withdrawn = blamed.filter_map(|index| self.lines.get_mut(index).map(std::mem::take));
        withdrawn.filter(|line| !line.is_empty()).count() > 0
    }
}

/// The number that an answer carries to say which question it is for. It fits a `long long`.
pub(super) fn key(ty: &str) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(ty) >> 1
}
