//! The user's choices, and whether each one found what it names.

use std::cell::LazyCell;
use std::collections::{BTreeSet, HashMap, HashSet};

use kernel_args::__build::without_tags;
use kernel_args::Signature;

use super::contracts::{OF_OWNERS, OF_POINTERS, most_specific, require_terms};
use super::patterns::{Names, fits, nearest};
use super::rust_type::RustType;
use crate::error::{Result, bail};
use crate::model::Kernel;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Role {
    Nullable,
    Input,
    Output,
    Address,
    /// The Rust type of what a `void*` points to.
    Element(String),
    /// Terms such as `len = n`.
    Contract(String),
    /// A launcher reads or writes it on the host.
    Host,
    /// A launcher casts it to a stream.
    Stream,
}

impl Role {
    pub(super) fn element(roles: &[Self]) -> Option<String> {
        roles.iter().find_map(|role| match role {
            Self::Element(rust) => Some(rust.clone()),
            _ => None,
        })
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Rules {
    /// Patterns of the kernels to bind. None at all means every kernel.
    pub kernels: Vec<String>,
    /// Patterns of the launchers to bind.
    pub launchers: Vec<String>,
    /// Patterns of the launchers whose result is no status.
    pub values: Vec<String>,
    /// A kernel's pattern and its name.
    pub renames: Vec<(String, String)>,
    /// The pattern of a kernel or struct, and that of its pointer.
    pub pointers: Vec<(String, String, Role)>,
    /// A C type and the Rust type for it.
    pub types: Vec<(String, String)>,
    /// The pattern of a kernel or struct, and terms such as `threads = n`.
    pub contracts: Vec<(String, String)>,
    /// Patterns of the kernels and structs that get no `Default`.
    pub no_defaults: Vec<String>,
    pub check_restrict: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Rule {
    Kernel(usize),
    Launcher(usize),
    Value(usize),
    Rename(usize),
    Pointer(usize),
    Type(usize),
    Contract(usize),
    NoDefault(usize),
}

/// Applies the rules to any number of files, and remembers what each rule came across.
pub(crate) struct Usage<'r> {
    rules: &'r Rules,
    /// The Rust type of each of `rules.types`.
    mapped: Vec<RustType>,
    used: HashSet<Rule>,
    /// For a pointer rule, the fields of the owners that it names, and why one was passed over.
    fields: HashMap<usize, (BTreeSet<String>, Option<String>)>,
    kernels: BTreeSet<String>,
    launchers: BTreeSet<String>,
    owners: BTreeSet<String>,
    types: BTreeSet<String>,
    structs: BTreeSet<String>,
    /// Two choices that cannot both hold.
    conflict: Option<String>,
    /// A warning of the first launcher that seems to lack the choice of its stream.
    pub missed_stream: Option<String>,
}

impl<'r> Usage<'r> {
    pub fn new(rules: &'r Rules) -> Result<Self> {
        let mapped = rules.types.iter().map(|(c, rust)| match RustType::parse(rust) {
            Some(ty) => Ok(ty),
            None => bail!("{c:?} is mapped to {rust:?}, which is not a Rust type"),
        });
        let mapped = mapped.collect::<Result<_>>()?;
        for (owner, field, role) in &rules.pointers {
            if let Role::Element(rust) = role
                && RustType::parse(rust).is_none_or(|ty| ty.borrows)
            {
                bail!(
                    "`{field}` of `{owner}` points to {rust:?}, which is not a Rust type of plain data"
                );
            }
            if let Role::Contract(terms) = role {
                require_terms(&format!("`{field}` of `{owner}`"), terms, OF_POINTERS)?;
            }
        }
        for (owner, terms) in &rules.contracts {
            require_terms(&format!("`{owner}`"), terms, OF_OWNERS)?;
        }
        let (used, fields, kernels, launchers, owners, types, structs) = Default::default();
        Ok(Self {
            rules,
            mapped,
            used,
            fields,
            kernels,
            launchers,
            owners,
            types,
            structs,
            conflict: None,
            missed_stream: None,
        })
    }

    pub fn selects(&mut self, kernel: &Signature) -> bool {
        if self.rules.kernels.is_empty() {
            return true;
        }
        let names = Names::of_function(&kernel.name(), &kernel.declaration(), kernel.symbol());
        self.kernels.insert(names.usual().to_owned());
        self.any_fits(&self.rules.kernels, &names, Rule::Kernel)
    }

    pub fn selects_launcher(&mut self, name: &str) -> bool {
        self.launchers.insert(name.to_owned());
        self.any_fits(&self.rules.launchers, &Names::of_type(name), Rule::Launcher)
    }

    pub(super) fn returns_value(&mut self, launcher: &Names) -> bool {
        self.any_fits(&self.rules.values, launcher, Rule::Value)
    }

    fn any_fits(&mut self, patterns: &[String], names: &Names, rule: fn(usize) -> Rule) -> bool {
        let fitting = patterns.iter().enumerate().filter(|(_, pattern)| names.fit(pattern));
        fitting.map(|(index, _)| self.used.insert(rule(index))).count() > 0
    }

    /// Whether the user gives a launcher's parameter this role, which it `can_take`.
    pub(super) fn has_role(
        &mut self,
        owner: &Names,
        param: &str,
        role: &Role,
        can_take: bool,
    ) -> bool {
        let why = "is the stream, so it takes no other choice";
        !self.roles(owner, param, |it| (it != role || !can_take).then_some(why)).is_empty()
    }

    pub(super) fn new_name(&mut self, kernel: &Names) -> Option<&'r str> {
        self.owners.insert(kernel.usual().to_owned());
        let index = self.rules.renames.iter().position(|(pattern, _)| kernel.fit(pattern))?;
        self.used.insert(Rule::Rename(index));
        Some(&self.rules.renames[index].1)
    }

    /// The roles that the user gives a field. `refuse` says why it cannot take one.
    pub(super) fn roles(
        &mut self,
        owner: &Names,
        field: &str,
        refuse: impl Fn(&Role) -> Option<&'static str>,
    ) -> Vec<Role> {
        self.owners.insert(owner.usual().to_owned());
        let (mut roles, mut contracts) = (Vec::new(), Vec::new());
        for (index, (owners, pattern, role)) in self.rules.pointers.iter().enumerate() {
            if !owner.fit(owners) {
                continue;
            }
            let (fields, passed_over) = self.fields.entry(index).or_default();
            fields.insert(field.to_owned());
            match (fits(pattern, field), refuse(role)) {
                (true, Some(why)) => {
                    *passed_over = Some(format!("`{field}` of `{}` {why}", owner.usual()))
                }
                (true, None) => {
                    self.used.insert(Rule::Pointer(index));
                    let rank = 2 * u8::from(!pattern.contains('*')) + u8::from(owners != "*");
                    match role {
                        Role::Contract(terms) => contracts.push((rank, terms.as_str())),
                        _ => roles.push(role.clone()),
                    }
                }
                (false, _) => {}
            }
        }
        roles.extend(most_specific(&contracts).into_iter().map(Role::Contract));
        let elements: HashSet<_> =
            roles.iter().filter(|role| matches!(role, Role::Element(_))).collect();
        if elements.len() > 1 {
            self.conflict =
                Some(format!("`{field}` of `{}` is given two element types", owner.usual()));
        } else if roles.contains(&Role::Input) && roles.contains(&Role::Output) {
            self.conflict =
                Some(format!("`{field}` of `{}` is both an input and an output", owner.usual()));
        } else if roles.contains(&Role::Address)
            && roles.iter().any(|role| matches!(role, Role::Contract(_)))
        {
            self.conflict = Some(format!(
                "`{field}` of `{}` is a bare address, so it can have no contract",
                owner.usual()
            ));
        }
        roles
    }

    /// The terms that the user gives a kernel or a struct. Only a launch that takes it `by_value`
    /// checks them.
    pub(super) fn contract(&mut self, owner: &Names, by_value: bool) -> Vec<&'r str> {
        let all = self.rules.contracts.iter().enumerate();
        let fitting: Vec<_> = all.filter(|(_, (pattern, _))| owner.fit(pattern)).collect();
        if by_value {
            self.owners.insert(owner.usual().to_owned());
            self.used.extend(fitting.iter().map(|&(index, _)| Rule::Contract(index)));
        }
        fitting.into_iter().map(|(_, (_, terms))| terms.as_str()).collect()
    }

    pub(super) fn leaves_default_out(&mut self, owner: &Names) -> bool {
        self.structs.insert(owner.usual().to_owned());
        self.any_fits(&self.rules.no_defaults, owner, Rule::NoDefault)
    }

    /// Whether the kernel's `__restrict__` parameters are to be marked, which an image cannot tell.
    pub(super) fn checks_restrict(&mut self, kernel: &Kernel) -> bool {
        if self.rules.check_restrict && !kernel.is_from_source {
            let name = without_tags(&kernel.name);
            self.conflict = Some(format!(
                "an image does not tell what is `__restrict__` in `{name}`: bind its source, or \
                 give its pointers the term `restrict`"
            ));
        }
        self.checks_restrict_of_sources()
    }

    pub(super) fn checks_restrict_of_sources(&self) -> bool {
        self.rules.check_restrict
    }

    /// The user's Rust type for a C type.
    pub(super) fn mapped(&mut self, name: &str) -> Option<RustType> {
        self.types.insert(name.to_owned());
        let names = LazyCell::new(|| Names::of_type(name));
        let index = self.rules.types.iter().position(|(pattern, _)| names.fit(pattern))?;
        self.used.insert(Rule::Type(index));
        Some(self.mapped[index].clone())
    }

    /// Refuses a rule that changed nothing, since it is most likely misspelt.
    pub fn finish(self) -> Result<()> {
        if let Some(conflict) = &self.conflict {
            bail!("{conflict}");
        }
        let Rules { kernels, renames, pointers, types, contracts, no_defaults, .. } = self.rules;
        let unused = |rule: fn(usize) -> Rule, count| {
            (0..count).find(|&index| !self.used.contains(&rule(index)))
        };
        if let Some(pattern) = unused(Rule::Kernel, kernels.len()).map(|index| &kernels[index]) {
            bail!("no kernel is named `{pattern}`{}", nearest(pattern, &self.kernels));
        }
        let Rules { launchers, values, .. } = self.rules;
        let launcher = unused(Rule::Launcher, launchers.len()).map(|index| &launchers[index]);
        if let Some(pattern) = launcher.or(unused(Rule::Value, values.len()).map(|it| &values[it]))
        {
            let nearest = nearest(pattern, &self.launchers);
            bail!(
                "no launcher is named `{pattern}`: it must be `extern \"C\"` and have a body{nearest}"
            );
        }
        if let Some((pattern, _)) = unused(Rule::Rename, renames.len()).map(|index| &renames[index])
        {
            bail!("no kernel to rename is named `{pattern}`{}", nearest(pattern, &self.owners));
        }
        if let Some((c, _)) = unused(Rule::Type, types.len()).map(|index| &types[index]) {
            bail!("no kernel uses a type named `{c}`{}", nearest(c, &self.types));
        }
        if let Some(name) = unused(Rule::NoDefault, no_defaults.len()).map(|it| &no_defaults[it]) {
            bail!("no kernel or struct is named `{name}`{}", nearest(name, &self.structs));
        }
        let no_owner = |owner: &str| {
            bail!("no kernel or by-value struct is named `{owner}`{}", nearest(owner, &self.owners))
        };
        if let Some((owner, _)) = unused(Rule::Contract, contracts.len()).map(|it| &contracts[it]) {
            return no_owner(owner);
        }
        let Some(index) = unused(Rule::Pointer, pointers.len()) else { return Ok(()) };
        let (owner, field, _) = &pointers[index];
        match self.fields.get(&index) {
            None => no_owner(owner),
            Some((_, Some(passed_over))) => bail!("{passed_over}"),
            Some((fields, None)) => bail!(
                "`{owner}` has no parameter or member named `{field}`{}",
                nearest(field, fields)
            ),
        }
    }
}
