//! The C++ that makes nvcc describe a type in full.

use std::collections::HashSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use crate::spelling::tokens;

/// A slot holds the type by value, which completes it, at an offset that is its alignment.
/// Questions are explicit instantiations, since only those may name private members. All names
/// have a prefix, to stay clear of the source's. `ka_target<T>()` is what a `T` holds or points to
/// under any arrays and pointers, if that is a struct, a union or an enum.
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
template <bool> struct ka_unless { typedef void ka_type; };
template <> struct ka_unless<true> {};
template <class ka_T, bool = __is_enum(ka_T)> struct ka_signed { enum { ka_is = 0 }; };
template <class ka_T> struct ka_signed<ka_T, true> {
    typedef __underlying_type(ka_T) ka_U;
    enum { ka_is = (ka_U)-1 < (ka_U)0 };
};
template <class ka_T> struct ka_slot { char ka_tag; ka_T ka_held; };
template <long long ka_K, int ka_S, class ka_T>
__device__ void ka_answer(ka_slot<ka_T> *ka_p) { ka_p->ka_tag = 0; }
template <long long ka_K, class ka_T, int = sizeof(ka_T),
          class = typename ka_unless<__is_abstract(ka_T)>::ka_type>
__device__ void ka_if_complete(void *ka_p, int) {
    ka_answer<ka_K, ka_signed<ka_T>::ka_is, ka_T>((ka_slot<ka_T> *)ka_p);
}
template <long long, class> __device__ void ka_if_complete(void *, long) {}
template <int> struct ka_key { friend __device__ void ka_touch(ka_key, void *); };
template <int ka_N, long long ka_K, class ka_T> struct ka_ask {
    friend __device__ void ka_touch(ka_key<ka_N>, void *ka_p) {
        ka_if_complete<ka_K, typename ka_bare<ka_T>::ka_type>(ka_p, 0);
    }
};
template <int ka_N> __global__ void ka_kernel(void *ka_p) { ka_touch(ka_key<ka_N>(), ka_p); }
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
        let text = format!("{PRELUDE}#line {FIRST_LINE}\n{}\n", self.lines.join("\n"));
        // It follows preprocessed text, so it cannot use CUDA's macros.
        ["device", "global"].iter().fold(text, |text, space| {
            let attribute = match cfg!(windows) {
                true => format!("__declspec(__{space}__)"),
                false => format!("__attribute__(({space}))"),
            };
            text.replace(&format!("__{space}__"), &attribute)
        })
    }

    /// Asks about each of these C++ types, and says whether any of them is new.
    pub fn ask(&mut self, types: Vec<String>) -> bool {
        let before = self.lines.len();
        for ty in types {
            let (n, key) = (self.lines.len(), key(&ty));
            if self.asked.insert(key) {
                self.lines.push(format!(
                    "template struct ka_ask<{n}, {key}, {ty} >; \
                     template __global__ void ka_kernel<{n}>(void *);"
                ));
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
