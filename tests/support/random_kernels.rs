//! Random kernels of integer arithmetic, branches and loops, which store to computed addresses.
//!
//! Each has three forms: PTX to check, a model for the CPU, and PTX for a GPU that stores nothing,
//! but reports whether one thread comes to one address.

use std::fmt::Write;

use fastrand::Rng;
use kernel_args::{Image, InOut, KernelArgs, Launch, Scratch};

/// `%v0` to `%v7` are assigned freely. The counters of loops follow, and then the constants.
const FREE: usize = 8;
const DEEPEST: usize = 3;
const NUMBERS: [u32; 12] = [0, 1, 2, 3, 4, 7, 32, 100, 255, 1 << 24, 0x7fff_ff00, u32::MAX];
const CONSTANTS: usize = FREE + DEEPEST;

type Operation = (&'static str, fn(u32, u32) -> u32);
const OPERATIONS: [Operation; 12] = [
    ("add.s32", u32::wrapping_add),
    ("sub.s32", u32::wrapping_sub),
    ("mul.lo.s32", u32::wrapping_mul),
    ("mul.hi.u32", |a, b| ((u64::from(a) * u64::from(b)) >> 32) as u32),
    ("shl.b32", u32::unbounded_shl),
    ("shr.u32", u32::unbounded_shr),
    ("shr.s32", |a, b| (a as i32).unbounded_shr(b) as u32),
    ("and.b32", |a, b| a & b),
    ("or.b32", |a, b| a | b),
    ("xor.b32", |a, b| a ^ b),
    ("min.s32", |a, b| (a as i32).min(b as i32) as u32),
    ("max.u32", u32::max),
];
const RELATIONS: [Operation; 6] = [
    ("eq.s32", |a, b| (a == b).into()),
    ("ne.s32", |a, b| (a != b).into()),
    ("lt.s32", |a, b| ((a as i32) < b as i32).into()),
    ("ge.s32", |a, b| (a as i32 >= b as i32).into()),
    ("le.u32", |a, b| (a <= b).into()),
    ("gt.u32", |a, b| (a > b).into()),
];

/// An operation or a relation, on two variables.
type Term = (Operation, usize, usize);

enum Statement {
    Assign(usize, Term),
    /// From memory that the host does not see.
    Load(usize),
    /// At the pointer plus a variable, with or without its sign.
    Store(usize, bool),
    /// The pointer moves by a variable.
    Advance(usize),
    If(Term, Vec<Statement>, Vec<Statement>),
    /// Its counter goes from a variable, in a number of strides.
    Loop {
        from: usize,
        stride: u32,
        trips: u32,
        body: Vec<Statement>,
    },
    /// From the innermost loop, or else from the kernel.
    Leave(Term),
}

/// The seeds of a test, of which `KERNEL_ARGS_TEST_SEEDS` can ask for more.
pub fn seeds(usual: u64) -> std::ops::Range<u64> {
    0..std::env::var("KERNEL_ARGS_TEST_SEEDS").map_or(usual, |it| usual.max(it.parse().unwrap()))
}

/// A launch, and the access that it was refused for.
#[derive(Debug)]
#[allow(missing_docs, reason = "they are parts of the launch and of the message")]
pub struct Claim {
    pub scalars: [u32; 2],
    pub grid: usize,
    pub block: usize,
    /// `threadIdx.x` and `blockIdx.x`.
    pub thread: [u32; 2],
    pub offset: i64,
}

#[derive(KernelArgs)]
struct Checked(u32, u32, Scratch<u32>, Scratch<u8>);

/// The arguments of [`RandomKernel::witness`]: the scalars, the data that loads give and a word for
/// the verdict, the offset, and the thread.
#[derive(KernelArgs)]
pub struct Witness<'a>(pub u32, pub u32, pub InOut<'a, u32>, pub i64, pub u32, pub u32);

/// The number after `word` in an error's message.
pub fn number_after(message: &str, word: &str) -> i64 {
    let rest = message.split_once(word).unwrap_or_else(|| panic!("{message}")).1;
    rest.split([' ', ',']).nth(1).unwrap().parse().unwrap()
}

/// Its name is `k`.
pub struct RandomKernel(Vec<Statement>);

impl RandomKernel {
    /// Also returns the generator, for its launches.
    pub fn new(seed: u64) -> (Self, Rng) {
        let mut random = Rng::with_seed(seed);
        (Self(statements(&mut random, 0, 0)), random)
    }

    /// Those of a few random launches that are refused.
    pub fn claims(&self, random: &mut Rng) -> Vec<Claim> {
        let image = Image::parse(self.text().as_bytes()).unwrap();
        let claims = (0..3).filter_map(|_| {
            let scalars = [random.u32(..500), NUMBERS[random.usize(..NUMBERS.len())]];
            let (grid, block, len) = (random.usize(1..9), random.usize(1..70), random.usize(..300));
            let args = Checked(scalars[0], scalars[1], Scratch::new(1), Scratch::new(len));
            let error = image.check_launch("k", Launch::new([grid], [block]), args).err()?;
            let [thread, of, offset] =
                ["thread", "block", "element"].map(|it| number_after(&error.to_string(), it));
            Some(Claim { scalars, grid, block, thread: [thread as u32, of as u32], offset })
        });
        claims.collect()
    }

    /// The PTX to check.
    pub fn text(&self) -> String {
        self.with("", "st.global.u8 [%a], 0;")
    }

    /// PTX that sets the second word of its data if the thread comes to the offset.
    pub fn witness(&self) -> String {
        let store = "ld.param.u64 %b, [y]; setp.eq.u64 %p, %a, %b;
            ld.param.u32 %t, [thread]; mov.u32 %u, %tid.x; setp.eq.and.u32 %p, %t, %u, %p;
            ld.param.u32 %t, [block]; mov.u32 %u, %ctaid.x; setp.eq.and.u32 %p, %t, %u, %p;
            @%p st.global.u32 [%data+4], 1;";
        let text = self.with(", .param .u32 thread, .param .u32 block", store);
        text.replace("ld.param.u64 %y, [y];", "mov.u64 %y, 0;")
    }

    fn with(&self, more_params: &str, store: &str) -> String {
        let mut text = format!(
            ".version 8.0\n.target sm_75\n.address_size 64
            .entry k(.param .u32 m, .param .u32 n, .param .u64 data, .param .u64 y{more_params}) {{
            .reg .b32 %v<32>, %end<9>, %t, %u; .reg .b64 %data, %y, %a, %b; .reg .pred %p;
            ld.param.u64 %data, [data]; ld.param.u64 %y, [y];
            ld.param.u32 %v0, [m]; ld.param.u32 %v1, [n];
            mov.u32 %v2, %tid.x; mov.u32 %v3, %ctaid.x; mov.u32 %v4, %ntid.x; mov.u32 %v5, %nctaid.x;
            mad.lo.u32 %v6, %v3, %v4, %v2; mov.u32 %v7, %laneid;\n"
        );
        for (index, number) in [0; DEEPEST].iter().chain(&NUMBERS).enumerate() {
            writeln!(text, "mov.u32 %v{}, {number};", FREE + index).unwrap();
        }
        write(&self.0, &mut text, store, ("end", 0));
        text + "end: ret;\n}\n"
    }

    /// Whether the model makes the access, if each load gives `data`.
    pub fn makes(&self, claim: &Claim, data: u32) -> bool {
        let ([m, n], [thread, block]) = (claim.scalars, claim.thread);
        let (threads, blocks) = (claim.block as u32, claim.grid as u32);
        let free = [m, n, thread, block, threads, blocks, block * threads + thread, thread % 32];
        let variables = [&free[..], &[0; DEEPEST], &NUMBERS].concat();
        let mut model = Model { variables, pointer: 0, data, wanted: claim.offset, found: false };
        model.run(&self.0, 0);
        model.found && thread < threads && block < blocks
    }
}

fn statements(random: &mut Rng, depth: usize, loops: usize) -> Vec<Statement> {
    let count = random.usize(1..7) + if depth == 0 { 3 } else { 0 };
    let statement = |_| {
        let variable = |random: &mut Rng| match random.u8(..4) {
            0 if loops > 0 => FREE + random.usize(..loops),
            1 => CONSTANTS + random.usize(..NUMBERS.len()),
            _ => random.usize(..FREE),
        };
        let (to, a, b) = (random.usize(..FREE), variable(random), variable(random));
        let condition = (RELATIONS[random.usize(..RELATIONS.len())], a, b);
        match random.u8(..if depth < DEEPEST { 20 } else { 14 }) {
            0..3 => Statement::Assign(to, (OPERATIONS[random.usize(..OPERATIONS.len())], a, b)),
            3..6 => Statement::Assign(to, (OPERATIONS[random.usize(..2)], to, b)),
            6 => Statement::Load(to),
            7..12 => Statement::Store(a, random.bool()),
            12 => Statement::Advance(a),
            13 => Statement::Leave(condition),
            14..16 => {
                let [yes, no] = [(); 2].map(|()| statements(random, depth + 1, loops));
                Statement::If(condition, yes, no)
            }
            _ => Statement::Loop {
                from: a,
                stride: [1, 1, 4, 256, 1 << 23, u32::MAX][random.usize(..6)],
                trips: random.u32(1..[300, 50, 12][loops]),
                body: statements(random, depth + 1, loops + 1),
            },
        }
    };
    (0..count).map(statement).collect()
}

/// `exit` is where to leave to, from within so many `loops`.
fn write(statements: &[Statement], text: &mut String, store: &str, (exit, loops): (&str, usize)) {
    for statement in statements {
        let label = format!("at{}", text.len());
        let test = |((name, _), a, b): Term| format!("setp.{name} %p, %v{a}, %v{b};");
        let last = match *statement {
            Statement::Assign(to, ((name, _), a, b)) => format!("{name} %v{to}, %v{a}, %v{b};"),
            Statement::Load(to) => format!("ld.global.u32 %v{to}, [%data];"),
            Statement::Store(at, is_signed) => {
                let ty = if is_signed { "s64.s32" } else { "u64.u32" };
                format!("cvt.{ty} %a, %v{at}; add.u64 %a, %y, %a; {store}")
            }
            Statement::Advance(by) => format!("mad.wide.s32 %y, %v{by}, 3, %y;"),
            Statement::Leave(condition) => format!("{} @%p bra {exit};", test(condition)),
            Statement::If(condition, ref yes, ref no) => {
                writeln!(text, "{} @!%p bra {label}_no;", test(condition)).unwrap();
                write(yes, text, store, (exit, loops));
                writeln!(text, "bra {label}; {label}_no:").unwrap();
                write(no, text, store, (exit, loops));
                format!("{label}:")
            }
            Statement::Loop { from, stride, trips, ref body } => {
                let (counter, span) = (FREE + loops, stride.wrapping_mul(trips));
                writeln!(text, "mov.u32 %v{counter}, %v{from};").unwrap();
                writeln!(text, "add.u32 %end{loops}, %v{counter}, {span}; {label}_again:").unwrap();
                write(body, text, store, (&label, loops + 1));
                format!(
                    "add.u32 %v{counter}, %v{counter}, {stride}; \
                     setp.ne.u32 %p, %v{counter}, %end{loops}; @%p bra {label}_again; {label}:"
                )
            }
        };
        writeln!(text, "{last}").unwrap();
    }
}

struct Model {
    variables: Vec<u32>,
    pointer: i64,
    data: u32,
    wanted: i64,
    found: bool,
}

impl Model {
    fn value(&self, ((_, operation), a, b): Term) -> u32 {
        operation(self.variables[a], self.variables[b])
    }

    /// `None` if it leaves.
    fn run(&mut self, statements: &[Statement], loops: usize) -> Option<()> {
        for statement in statements {
            match *statement {
                Statement::Assign(to, term) => self.variables[to] = self.value(term),
                Statement::Load(to) => self.variables[to] = self.data,
                Statement::Store(at, is_signed) => {
                    let at = self.variables[at];
                    let offset = if is_signed { i64::from(at as i32) } else { at.into() };
                    self.found |= self.pointer + offset == self.wanted;
                }
                Statement::Advance(by) => self.pointer += 3 * i64::from(self.variables[by] as i32),
                Statement::Leave(condition) => (self.value(condition) == 0).then_some(())?,
                Statement::If(condition, ref yes, ref no) => {
                    self.run(if self.value(condition) == 1 { yes } else { no }, loops)?
                }
                Statement::Loop { from, stride, trips, ref body } => {
                    let first = self.variables[from];
                    (0..trips).try_for_each(|trip| {
                        self.variables[FREE + loops] =
                            first.wrapping_add(stride.wrapping_mul(trip));
                        self.run(body, loops + 1)
                    });
                }
            }
        }
        Some(())
    }
}
